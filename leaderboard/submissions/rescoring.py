"""Scores a board's entries again on a new version of it, which replaces it once it is whole.

Call with the boards locked.
"""

from django.db.models import Q

from evaluator.testset import PUBLIC
from leaderboard.challenges.models import Board, BoardState
from leaderboard.submissions import scheduling
from leaderboard.submissions.models import (
    ELIGIBLE,
    PENDING,
    UNFINISHED,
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
    entries = Submission.objects.filter(track=new.track, round=new.round).exclude(team=None).order_by("id")
    for submission in entries.filter(Q(status__in=PENDING) | Q(status=Status.SCORED, is_trial=False)).exclude(
        file=""
    ):
        if submission.is_run and submission.evaluations.filter(split=PUBLIC).exists():
            scheduling.start_run(submission, new, PUBLIC)
        else:
            scheduling.start(submission, new)


def count_awaited(board: Board) -> int:
    """The entries that had a score and do not have it again yet, and the baseline.

    Newcomers hold nothing up.
    """
    needed = board.evaluations.filter(Q(is_carried=True) | Q(submission__team=None), condition="")
    open_ = Q(scored_at=None, repeats_failure=False) | Q(shards__state__in=UNFINISHED)
    return (
        needed.filter(open_, submission__in=Submission.objects.filter(ELIGIBLE))
        .values("submission")
        .distinct()
        .count()
    )


def switch_if_whole(board: Board) -> None:
    if board.state == BoardState.BUILDING and not count_awaited(board):
        versions = Board.objects.filter(track=board.track_id, round=board.round_id)
        versions.filter(state=BoardState.CURRENT).update(state=BoardState.SUPERSEDED)
        versions.filter(id=board.id).update(state=BoardState.CURRENT)
