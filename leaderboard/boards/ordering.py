"""Which entry stands for each team, and the order of those that stand. Call with the board locked."""

from math import isfinite

from django.db import connection

from evaluator.protocols.base import Scores
from evaluator.testset import PUBLIC
from leaderboard.boards.models import Aggregate
from leaderboard.challenges.models import Board

# Added to a demoted entry's sort value. It is more than any rank.
DEMOTION = 1e7


def sort_value(scores: Scores, board: Board) -> float | None:
    """None for an entry that cannot rank. In a pool, a placeholder until `place_pool`."""
    protocol = board.track.protocol
    values = [value for key in board.plan.ranking if (value := scores.get(key)) is not None]
    if not values or not all(map(isfinite, values)):
        return None
    if protocol.is_pooled:
        return 0
    return values[0] if protocol.ranked.better == "lower" else -values[0]


def choose_standing_entry(board: Board, team_id: int, division: str) -> None:
    """The same entry stands in every view: choosing for each view would reward lucky ones.

    It is the best on the public split. In a pool, where best depends on the others, it is the latest.
    """
    own = Aggregate.objects.filter(team=team_id, division=division, view__board=board)
    overall = own.filter(view__split=PUBLIC, view__grouping="", sort_value__isnull=False)
    order = (
        ("-submitted_at", "-submission")
        if board.track.protocol.is_pooled
        else ("sort_value", "submitted_at", "submission")
    )
    chosen = overall.order_by(*order).values_list("submission", flat=True).first()
    own.filter(is_standing=True).exclude(submission=chosen).update(is_standing=False, pool_value=None)
    own.filter(is_standing=False, submission=chosen, sort_value__isnull=False).update(is_standing=True)


def place_pool(board: Board) -> None:
    """Ranks the standing entries against each other, in each view. The baseline stays outside."""
    if not (protocol := board.track.protocol).is_pooled:
        return
    baselines = dict(Aggregate.objects.filter(view__board=board, team=None).values_list("view", "scores"))
    moved = []
    for view in board.views.all():
        pool = list(
            view.aggregates.filter(is_standing=True).values_list("id", "scores", "pool_value", "is_demoted")
        )
        placings = (
            protocol.place([row[1] for row in pool], baselines.get(view.id, {}), board.plan.ranking)
            if pool
            else []
        )
        moved += [
            (placing.value, placing.is_demoted, placing.value + DEMOTION * placing.is_demoted, id_)
            for (id_, _, *before), placing in zip(pool, placings, strict=True)
            if before != [placing.value, placing.is_demoted]
        ]
    # One new entry can move every other, and bulk_update takes a millisecond a row.
    with connection.cursor() as cursor:
        statement = (
            "UPDATE boards_aggregate SET pool_value = %s, is_demoted = %s, sort_value = %s WHERE id = %s"
        )
        cursor.executemany(statement, moved)
