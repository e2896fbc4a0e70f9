"""Teams take turns in each queue, an evaluation at a time, so that one team's backlog holds up no other."""

from django.db.models import Max, QuerySet

from evaluator.testset import PRIVATE
from leaderboard.submissions.models import UNFINISHED, Evaluation, Shard, ShardState


def turn_for(evaluation: Evaluation, queue: str, priority: int) -> int:
    """Later than the turn being served, so that no stream of newcomers can keep anyone waiting for ever.

    A team's own turns lie two apart, which leaves a newcomer the place between them.
    """
    line = Shard.objects.filter(queue=queue, priority=priority)
    if (own := line.filter(evaluation=evaluation).values_list("turn", flat=True).first()) is not None:
        return int(own)
    # Not the lowest unfinished turn, which one long job would hold still.
    served = max(_last(line.filter(state=state), 0) for state in (ShardState.RUNNING, ShardState.DONE))
    teams = line.filter(state__in=UNFINISHED, evaluation__submission__team=evaluation.submission.team_id)
    if evaluation.leads:
        # Or a place in the queue would tell whether a private run has ended.
        teams = teams.exclude(evaluation__split=PRIVATE)
    return max(served + 1, _last(teams, -1) + 2)


def _last(shards: QuerySet[Shard], default: int) -> int:
    return int(shards.aggregate(last=Max("turn", default=default))["last"])
