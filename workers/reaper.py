"""Puts back the work of dead workers and lost messages. It runs outside the workers, so it outlives them."""

import logging
from collections.abc import Callable
from threading import Event, Thread

from django.conf import settings
from django.db import close_old_connections, transaction
from django.db.models.functions import Now
from django.utils.translation import gettext_noop

from evaluator.messages import message
from leaderboard import broker
from leaderboard.mail.outbox import send_due
from leaderboard.submissions.models import Fault, Shard, ShardState, Status
from leaderboard.uploads.expiry import expire_uploads
from workers.leases import Lease, lease_length
from workers.scratch import clear_finished_scratch

MOST_ATTEMPTS = 5
SWEEPS_PER_LEASE = 5
# A long queue is not a lost one. Repeating only its head keeps repeats from piling up in the broker.
MOST_REPEATED_PER_QUEUE = 50
GAVE_UP = message(
    "service_failed",
    gettext_noop("Scoring failed %(attempts)s times on our side. Tell the organizers, who can retry it."),
    attempts=MOST_ATTEMPTS,
)

logger = logging.getLogger(__name__)


def run_reaper(stopped: Event) -> None:
    # A slow mail server must not hold up the sweeps.
    Thread(target=_repeat, args=[send_due, stopped], daemon=True).start()
    _repeat(sweep, stopped)


def _repeat(chore: Callable[[], None], stopped: Event) -> None:
    while not stopped.wait(settings.LEASE_SECONDS / SWEEPS_PER_LEASE):
        try:
            close_old_connections()
            chore()
        except Exception:
            logger.exception("The reaper's %s failed, and will be tried again", chore.__name__)


def sweep() -> None:
    expired = Shard.objects.filter(state=ShardState.RUNNING, lease_expires_at__lte=Now())
    for shard_id, attempt, queue in list(expired.values_list("id", "attempt", "queue")):
        if _take_back(Lease(shard_id, attempt)):
            broker.announce(shard_id, queue)
    for queue in broker.QUEUES:
        _repeat_unanswered(queue)
    broker.prune()
    clear_finished_scratch()
    expire_uploads()


@transaction.atomic
def _take_back(lease: Lease) -> bool:
    if not lease.lock() or not lease.held.filter(lease_expires_at__lte=Now()).exists():
        return False
    logger.warning("The lease of attempt %s at shard %s expired", lease.attempt, lease.shard_id)
    if lease.attempt >= MOST_ATTEMPTS:
        lease.abandon(Status.FAILED, Fault.SERVICE, GAVE_UP)
        return False
    lease.held.update(state=ShardState.QUEUED, announced_at=Now(), rows_done=0)
    if (
        not Shard.objects.filter(evaluation__submission__in=lease.submission)
        .exclude(state=ShardState.QUEUED)
        .exists()
    ):
        lease.submission.update(status=Status.QUEUED)
    return True


def _repeat_unanswered(queue: str) -> None:
    queued = Shard.objects.filter(state=ShardState.QUEUED, queue=queue)
    head = list(queued.values_list("id", flat=True)[:MOST_REPEATED_PER_QUEUE])
    unanswered = queued.filter(id__in=head, announced_at__lte=Now() - lease_length())
    for shard_id in list(unanswered.values_list("id", flat=True)):
        if not broker.announce(shard_id, queue):
            return
        queued.filter(id=shard_id).update(announced_at=Now())
