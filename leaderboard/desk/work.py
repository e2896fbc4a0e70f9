"""What the desk shows of a challenge's boards and submissions, and of the workers."""

from typing import Any

from django.db.models import Count, Q, QuerySet
from django.utils.translation import gettext

from evaluator.testset import PRIVATE
from leaderboard import broker
from leaderboard.challenges.models import Board, Challenge
from leaderboard.submissions.fleet import live_workers
from leaderboard.submissions.models import UNFINISHED, Evaluation, Shard, ShardState, Status, Submission


def working_boards(challenge: Challenge) -> QuerySet[Board]:
    boards = Board.objects.filter(track__challenge=challenge).working()
    in_order = boards.order_by("track__position", *Board._meta.ordering or ())
    return in_order.select_related("track__challenge", "round", "test_set")


def hides_scores(board: Board) -> bool:
    return not board.round.revealed and (board.round.blind or PRIVATE in board.test_set.split_sizes)


def unmeasured(board: Board) -> dict[str, list[str]]:
    """The metrics that this server cannot give, by the reason."""
    keys: dict[str, list[str]] = {}
    for key, reason in board.plan.unavailable.items():
        keys.setdefault(reason.render(gettext), []).append(key)
    return keys


def submissions_to(challenge: Challenge) -> QuerySet[Submission]:
    return (
        Submission.objects.filter(track__challenge=challenge)
        .select_related("team", "round", "track__challenge")
        .order_by("-id")
    )


def failures(challenge: Challenge) -> QuerySet[Submission]:
    """Also those that rank, but of which a run or a stage failed."""
    working = Evaluation.objects.filter(board__in=working_boards(challenge))
    in_part = working.filter(Q(failure__isnull=False) | Q(shards__state=ShardState.ABANDONED)).values(
        "submission"
    )
    return submissions_to(challenge).filter(
        Q(status__in=(Status.FAILED, Status.REJECTED)) | Q(status=Status.SCORED, id__in=in_part)
    )


def queues(challenge: Challenge) -> list[dict[str, Any]]:
    shards = Shard.objects.filter(state__in=UNFINISHED).values("queue").order_by()
    counts = {
        row["queue"]: row
        for row in shards.annotate(
            running=Count("id", filter=Q(state=ShardState.RUNNING)),
            queued=Count("id", filter=Q(state=ShardState.QUEUED)),
            own=Count("id", filter=Q(evaluation__board__track__challenge=challenge)),
        )
    }
    workers = list(live_workers())
    return [
        {
            "name": queue,
            "counts": counts.get(queue),
            "workers": (own := [worker for worker in workers if worker.queue == queue]),
            "faults": {fault.render(gettext) for worker in own for fault in worker.faults},
        }
        for queue in broker.QUEUES
    ]
