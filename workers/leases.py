"""A worker's hold on a shard. Every write names the attempt, so a worker that lost its hold writes nothing.

Times come from the database's clock, on which all machines agree.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from threading import Event, Thread

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from evaluator.messages import Message, printable
from leaderboard.boards.publishing import lock_board
from leaderboard.challenges.models import Board
from leaderboard.submissions import endings
from leaderboard.submissions.models import Fault, Shard, ShardState, Status, Submission

# Writes a shard's results, in the transaction that marks it done.
Recording = Callable[[], object]

HEARTBEATS_PER_LEASE = 8
LONGEST_ERROR = 2000

logger = logging.getLogger(__name__)


def lease_length() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


class LeaseLost(Exception):
    """The shard is another worker's now, or no longer wanted."""


@dataclass
class Lease:
    shard_id: int
    attempt: int
    rows_done: int = 0
    is_lost: bool = False
    # Undoes what the work stored, should it never be committed.
    on_loss: Callable[[], object] = tuple

    @classmethod
    @transaction.atomic
    def claim(cls, shard_id: int) -> "Lease | None":
        """None if the shard is taken or done."""
        shard = Shard.objects.filter(id=shard_id)
        if not shard.filter(state=ShardState.QUEUED).update(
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
        board, shard = lock_board(board_id), self.held.select_for_update().first()
        return (board, shard) if shard else None

    def advance(self, rows: int) -> None:
        if self.is_lost:
            raise LeaseLost
        self.rows_done += rows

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

    def _beat(self, finished: Event) -> None:
        while not finished.wait(settings.LEASE_SECONDS / HEARTBEATS_PER_LEASE):
            try:
                self.is_lost = not self.held.update(
                    lease_expires_at=Now() + lease_length(), rows_done=self.rows_done
                )
            except Error as error:
                logger.warning("Shard %s missed a heartbeat: %s", self.shard_id, error)
            finally:
                connection.close()
