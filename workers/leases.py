"""A worker's hold on a shard. Every write names the attempt, so a worker that lost its hold writes nothing.

Times come from the database's clock, on which all machines agree.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from math import inf
from threading import Event, Thread
from time import monotonic

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext_noop

from evaluator.messages import Message, message, printable
from leaderboard.boards.publishing import lock_board
from leaderboard.challenges.models import Board
from leaderboard.submissions import endings
from leaderboard.submissions.models import Fault, Shard, ShardState, Status, Submission
from workers.chores import succeeds
from workers.stopping import interrupt_work, is_overdue

# Writes a shard's results, in the transaction that marks it done.
Recording = Callable[[], object]

HEARTBEATS_PER_LEASE = 8
LONGEST_HEARTBEAT_SECONDS = 2
LONGEST_ERROR = 2000
# How many leases a shard waits after each failure. The first is most often a dead worker's.
RETRY_WAITS = (0, 4, 16, 64)
MOST_FAILURES = len(RETRY_WAITS) + 1
# After which Postgres frees the board that a frozen worker has locked.
LEASES_PER_LOCK = 8
GAVE_UP = message(
    "service_failed",
    gettext_noop("Scoring failed %(attempts)s times on our side. Tell the organizers, who can retry it."),
    attempts=MOST_FAILURES,
)

logger = logging.getLogger(__name__)


def lease_length() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def heartbeat_seconds() -> float:
    return min(float(settings.LEASE_SECONDS) / HEARTBEATS_PER_LEASE, LONGEST_HEARTBEAT_SECONDS)


class LeaseLost(Exception):
    """The shard is another worker's now, or no longer wanted."""


@dataclass
class Lease:
    shard_id: int
    attempt: int
    rows_done: int = 0
    is_lost: bool = False
    stalls_after: float = inf
    advanced_at: float = field(default_factory=monotonic)

    @classmethod
    @transaction.atomic
    def claim(cls, shard_id: int) -> "Lease | None":
        """None if the shard is taken or done."""
        shard = Shard.objects.filter(id=shard_id)
        if not shard.due().update(
            state=ShardState.RUNNING,
            attempt=F("attempt") + 1,
            started_at=Now(),
            lease_expires_at=Now() + lease_length(),
        ):
            return None
        lease = cls(shard_id, shard.values_list("attempt", flat=True).get())
        lease.submission.filter(status=Status.QUEUED).update(status=Status.RUNNING)
        return lease

    @property
    def for_logs(self) -> dict[str, object]:
        return {"shard": self.shard_id, "attempt": self.attempt}

    @property
    def held(self) -> QuerySet[Shard]:
        """The shard, for as long as this lease is the current one."""
        return Shard.objects.filter(id=self.shard_id, attempt=self.attempt, state=ShardState.RUNNING)

    @property
    def submission(self) -> QuerySet[Submission]:
        return Submission.objects.filter(
            id__in=Shard.objects.filter(id=self.shard_id).values("evaluation__submission")
        )

    def lock(self) -> tuple[Board, Shard] | None:
        """Inside a transaction. The board comes before its shards, so that workers cannot deadlock."""
        if (board_id := self.held.values_list("evaluation__board", flat=True).first()) is None:
            return None
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                limit = str(round(1000 * LEASES_PER_LOCK * settings.LEASE_SECONDS))
                cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, true)", [limit])
        board, shard = lock_board(board_id), self.held.select_for_update().first()
        return (board, shard) if shard else None

    def advance(self, rows: int) -> None:
        if self.is_lost:
            raise LeaseLost
        self.rows_done += rows
        self.advanced_at = monotonic()

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        finished = Event()
        heartbeat = Thread(target=self._beat, args=[finished], daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            finished.set()
            heartbeat.join()

    def expire(self, error: str) -> None:
        self.held.update(lease_expires_at=Now(), error=printable(error[:LONGEST_ERROR]))

    @transaction.atomic
    def abandon(self, status: Status, fault: Fault, explanation: Message) -> None:
        if locked := self.lock():
            endings.abandon(locked[1], status, fault, explanation)

    @transaction.atomic
    def take_back(self) -> None:
        """Counts an expired lease as a failure."""
        if not (locked := self.lock()) or not self.held.filter(lease_expires_at__lte=Now()).exists():
            return
        logger.warning("The lease of attempt %s at shard %s expired", self.attempt, self.shard_id)
        shard = locked[1]
        self.held.update(failures=shard.failures + 1)
        if shard.failures < len(RETRY_WAITS):
            self._queue_again(shard, RETRY_WAITS[shard.failures] * lease_length())
        else:
            endings.abandon(shard, Status.FAILED, Fault.SERVICE, GAVE_UP)

    @transaction.atomic
    def hand_back(self) -> None:
        """For another worker to begin again at once. It counts as no failure."""
        self.is_lost = True
        if locked := self.lock():
            self._queue_again(locked[1], timedelta())

    def _queue_again(self, shard: Shard, wait: timedelta) -> None:
        # SQLite compares times as text, and a sum has more digits than the clock, so it is later even if
        # equal.
        retry_at = Now() + wait if wait else Now()
        # The reaper announces a shard when its last announcement is a lease old.
        times = {"retry_at": retry_at, "announced_at": Now() + (wait - lease_length())}
        self.held.update(state=ShardState.QUEUED, rows_done=0, **times)
        shards = Shard.objects.filter(evaluation__submission__in=self.submission)
        if not shards.exclude(state=ShardState.QUEUED).exists():
            self.submission.filter(status=Status.RUNNING).update(status=Status.QUEUED)

    def _beat(self, finished: Event) -> None:
        while not finished.wait(heartbeat_seconds()):
            if is_overdue() or monotonic() - self.advanced_at > self.stalls_after:
                succeeds(self.hand_back if is_overdue() else lambda: self.expire("It made no progress."))
                if not finished.is_set():
                    interrupt_work()
                return
            succeeds(self._renew)

    def _renew(self) -> None:
        self.is_lost = not self.held.update(lease_expires_at=Now() + lease_length(), rows_done=self.rows_done)
