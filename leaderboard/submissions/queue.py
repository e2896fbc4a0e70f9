"""A waiting submission's place in its queue."""

from django.db.models import Q

from leaderboard.submissions.models import PENDING, Shard, ShardState, Submission


def place_in_queue(submission: Submission) -> int | None:
    """1 is next. None once a worker has it.

    Only work that others wait for counts: a private run is a secret.
    """
    own = Shard.objects.filter(evaluation__submission=submission, priority=0)
    if not submission.is_pending or own.filter(state=ShardState.RUNNING).exists():
        return None
    if not (first := own.filter(state=ShardState.QUEUED).first()):
        return None
    ahead = Shard.objects.filter(
        Q(turn__lt=first.turn) | Q(turn=first.turn, id__lt=first.id),
        state=ShardState.QUEUED,
        queue=first.queue,
        priority=0,
        evaluation__submission__status__in=PENDING,
    )
    return 1 + ahead.values("evaluation__submission").distinct().order_by().count()
