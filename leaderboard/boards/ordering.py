"""Which entry stands for each team, and the order of those that stand. Call with the board locked."""

from math import isfinite

from django.db import connection
from django.db.models import Q

from evaluator.protocols.base import Scores
from evaluator.testset import PRIVATE, PUBLIC
from leaderboard.boards.models import STANDS_OPENLY, Aggregate
from leaderboard.challenges.models import Board
from leaderboard.submissions.models import ELIGIBLE, Submission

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


def restand(board: Board, team_id: int) -> None:
    """After a change to which of a team's entries may stand."""
    if choose_standing_entries(board, team_id):
        place_pool(board)


def choose_standing_entries(board: Board, team_id: int) -> bool:
    """One entry stands in every view of a split and division: choosing for each view would reward lucky ones.

    On the public split it is the best. On the private one it is the best of those that the team chose, or
    else the same. In a pool, where best depends on the others, it is the chosen one, or else the latest.
    False if the same ones stand as before.
    """
    own, is_pooled = Aggregate.objects.filter(team=team_id, view__board=board), board.track.protocol.is_pooled
    eligible = Submission.objects.filter(ELIGIBLE, team=team_id, track=board.track_id, round=board.round_id)
    overall = own.filter(view__grouping="", sort_value__isnull=False, submission__in=eligible)
    order = (
        ("-submission__is_final", "-submitted_at", "-submission")
        if is_pooled
        else ("sort_value", "submitted_at", "submission")
    )
    found = list(
        overall.order_by(*order).values_list("view__split", "division", "submission", "submission__is_final")
    )
    # Reversed, so that the first of each division is the one that remains.
    public = {division: id_ for split, division, id_, _ in reversed(found) if split == PUBLIC}
    chosen = {
        division: id_ for split, division, id_, is_final in reversed(found) if split == PRIVATE and is_final
    }
    # A bundle may have failed on the private split, and then the next best stands there.
    complete = {id_ for split, _, id_, _ in found if split == PRIVATE}
    private = {
        division: id_ for split, division, id_, _ in reversed(found) if split == PUBLIC and id_ in complete
    } | chosen
    if PRIVATE not in board.test_set.split_sizes:
        # Then the public split decides, and the choice applies to it.
        public |= {division: id_ for _, division, id_, is_final in reversed(found) if is_final}

    # Before any gives way: one that others have seen keeps its page.
    eligible.filter(id__in=own.filter(STANDS_OPENLY).values("submission")).update(has_stood=True)
    stands = Q(view__split=PUBLIC, submission__in=public.values()) | Q(
        view__split=PRIVATE, submission__in=private.values()
    )
    left = (
        own.filter(is_standing=True)
        .exclude(stands)
        .update(is_standing=False, pool_value=None, is_demoted=False)
    )
    came = own.filter(stands, is_standing=False, sort_value__isnull=False).update(is_standing=True)
    return bool(left or came)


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
