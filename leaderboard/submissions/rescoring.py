"""Scores a board's entries again on a new version of it, which replaces it once it is whole.

Call with the boards locked.
"""

from django.db.models import Exists, OuterRef, Q, QuerySet

from evaluator.testset import PUBLIC, SAMPLE
from leaderboard.challenges.models import Board, BoardState
from leaderboard.submissions import scheduling
from leaderboard.submissions.models import (
    ELIGIBLE,
    PENDING,
    UNFINISHED,
    Kind,
    Shard,
    ShardState,
    Status,
    Submission,
)


def carry_over(old: Board, new: Board) -> None:
    """`old` is the version on which work was being done."""
    Shard.objects.filter(evaluation__board=old, state__in=UNFINISHED).update(state=ShardState.ABANDONED)
    Submission.objects.filter(evaluations__board=old, team=None, status__in=PENDING).update(
        status=Status.CANCELLED
    )
    entries = (
        Submission.objects.filter(track=new.track, round=new.round)
        .filter(Q(status__in=PENDING) | Q(status=Status.SCORED, is_trial=False))
        .exclude(file="")
        .order_by("id")
    )
    scheduling.start_uploads(entries.filter(kind=Kind.OUTPUTS).only("status", "team", "file"), new)
    for bundle in entries.exclude(kind=Kind.OUTPUTS):
        scheduling.start_run(
            bundle, new, PUBLIC if bundle.evaluations.filter(split=PUBLIC).exists() else SAMPLE
        )


def count_awaited(board: Board) -> int:
    return _awaited(board).count()


def switch_if_whole(board: Board) -> None:
    # The newest are scored last, so a search from that end stops at once.
    if board.state == BoardState.BUILDING and not _awaited(board).values("id").last():
        versions = Board.objects.filter(track=board.track_id, round=board.round_id)
        versions.filter(state=BoardState.CURRENT).update(state=BoardState.SUPERSEDED)
        versions.filter(id=board.id).update(state=BoardState.CURRENT)


def _awaited(board: Board) -> QuerySet[Submission]:
    """The entries that had a score and do not have it again yet, and the baseline.

    Newcomers hold nothing up.
    """
    needed = board.evaluations.filter(Q(is_carried=True) | Q(submission__team=None), condition="")
    open_ = Q(scored_at=None, repeats_failure=False) | Q(shards__state__in=UNFINISHED)
    return Submission.objects.filter(
        ELIGIBLE, Exists(needed.filter(open_, submission=OuterRef("id"))), track=board.track_id
    )
