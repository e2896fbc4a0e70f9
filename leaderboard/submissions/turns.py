"""Teams take turns in each queue, an evaluation at a time, so that one team's backlog holds up no other."""

from django.db.models import Max, Min, Q

from leaderboard.submissions.models import UNFINISHED, Evaluation, Shard


def turn_for(evaluation: Evaluation, queue: str, priority: int) -> int:
    """Later than the turn being served, so that no stream of newcomers can keep anyone waiting for ever.

    A team's own turns lie two apart, which leaves a newcomer the place between them.
    """
    line = Shard.objects.filter(queue=queue, priority=priority)
    if (own := line.filter(evaluation=evaluation).values_list("turn", flat=True).first()) is not None:
        return int(own)
    turns = line.filter(state__in=UNFINISHED).aggregate(
        served=Min("turn", default=0),
        teams_last=Max(
            "turn", filter=Q(evaluation__submission__team=evaluation.submission.team_id), default=-1
        ),
    )
    return int(max(turns["served"] + 1, turns["teams_last"] + 2))
