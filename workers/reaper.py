"""Puts back the work of dead workers and lost messages. It runs outside the workers, so it outlives them."""

from pathlib import Path
from threading import Event

from django.conf import settings
from django.core.management import call_command
from django.db.models.functions import Now

from leaderboard import broker
from leaderboard.files.keeping import delete_loose_files
from leaderboard.mail.outbox import send_due
from leaderboard.submissions.expiry import expire_files
from leaderboard.submissions.fleet import REAPER
from leaderboard.submissions.models import Shard, ShardState
from leaderboard.uploads.expiry import expire_uploads
from workers.chores import keep_doing, succeeds
from workers.leases import Lease, lease_length
from workers.presence import reporting

SWEEPS_PER_LEASE = 5
LEASES_PER_TIDYING = 4
# A long queue is not a lost one. Only its head is repeated, and only while the broker holds fewer than this.
MOST_REPEATED_PER_QUEUE = 50


def run_reaper(stopped: Event, alive_file: Path | None = None) -> None:
    pause = settings.LEASE_SECONDS / SWEEPS_PER_LEASE
    # Each in a thread of its own, so that a slow mail server or bucket holds up nothing else.
    keep_doing(send_due, pause, stopped)
    for chore in (expire_uploads, expire_files, delete_loose_files, _clear_sessions):
        keep_doing(chore, LEASES_PER_TIDYING * settings.LEASE_SECONDS, stopped)
    with reporting(REAPER, alive_file):
        was_in_touch = succeeds(renew_all_leases)
        while not stopped.wait(pause):
            was_in_touch = succeeds(sweep if was_in_touch else renew_all_leases)


def renew_all_leases() -> None:
    """While the database was away no worker could renew its own, and its hours of work should not be lost."""
    Shard.objects.filter(state=ShardState.RUNNING).update(lease_expires_at=Now() + lease_length())


def sweep() -> None:
    expired = Shard.objects.filter(state=ShardState.RUNNING, lease_expires_at__lte=Now())
    for shard_id, attempt in list(expired.values_list("id", "attempt")):
        Lease(shard_id, attempt).take_back()
    # The broker's faults must not pass for the database's, or dead workers' leases would be renewed.
    succeeds(_look_after_broker)


def _look_after_broker() -> None:
    broker.prune()
    for queue in broker.QUEUES:
        _repeat_unanswered(queue)


def _clear_sessions() -> None:
    call_command("clearsessions")


def _repeat_unanswered(queue: str) -> None:
    queued = Shard.objects.due().filter(queue=queue)
    head = list(queued.values_list("id", flat=True)[:MOST_REPEATED_PER_QUEUE])
    unanswered = queued.filter(id__in=head, announced_at__lte=Now() - lease_length())
    if not unanswered.exists() or broker.unread(queue) >= MOST_REPEATED_PER_QUEUE:
        return
    for shard_id in list(unanswered.values_list("id", flat=True)):
        if not broker.announce(shard_id, queue):
            return
        queued.filter(id=shard_id).update(announced_at=Now())
