"""Teams take turns in each queue, an evaluation at a time, so that one team's backlog holds up no other."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Max, Q, QuerySet

from evaluator.testset import PRIVATE
from leaderboard.submissions.models import UNFINISHED, Shard, ShardState

TEAM = "evaluation__submission__team"


def give_turns(shards: Sequence[Shard]) -> None:
    """To shards that are not saved yet, as if they came one by one."""
    for queue, priority in {(shard.queue, shard.priority) for shard in shards}:
        _join(
            Shard.objects.filter(queue=queue, priority=priority).order_by(),
            [shard for shard in shards if (shard.queue, shard.priority) == (queue, priority)],
        )


def _join(line: QuerySet[Shard], shards: Sequence[Shard]) -> None:
    """Later than the turn being served, so that no stream of newcomers can keep anyone waiting for ever.

    A team's own turns lie two apart, which leaves a newcomer the place between them.
    """
    evaluations = dict.fromkeys(shard.evaluation for shard in shards)
    turns = dict(line.filter(evaluation__in=evaluations).values_list("evaluation", "turn"))
    # Not the lowest unfinished turn, which one long job would hold still.
    served = max(
        line.filter(state=state).aggregate(last=Max("turn", default=0))["last"]
        for state in (ShardState.RUNNING, ShardState.DONE)
    )
    teams = {evaluation.submission.team_id for evaluation in evaluations}
    waiting = line.filter(Q((f"{TEAM}__in", teams)) | Q((TEAM, None)), state__in=UNFINISHED)
    latest: dict[int | None, dict[str, int]] = defaultdict(dict)
    for team, split, turn in waiting.values_list(TEAM, "evaluation__split").annotate(Max("turn")):
        latest[team][split] = turn
    for evaluation in (each for each in evaluations if each.id not in turns):
        by_split = latest[evaluation.submission.team_id]
        # Or a place in the queue would tell whether a private run has ended.
        own = [turn for split, turn in by_split.items() if split != PRIVATE or not evaluation.leads]
        turns[evaluation.id] = by_split[evaluation.split] = max(served + 1, max(own, default=-1) + 2)
    for shard in shards:
        shard.turn = turns[shard.evaluation_id]
