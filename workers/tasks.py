"""Takes a shard, works on it, and commits how that ended."""

import logging
import time
from collections.abc import Callable
from functools import partial, reduce
from operator import or_

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from evaluator.checkpoints.failures import BundleFailure
from evaluator.limits import MEGABYTE
from evaluator.messages import Refusal, SetupFault
from evaluator.protocols import PROTOCOLS
from leaderboard.broker import SCORE_SHARD, app
from leaderboard.challenges.models import Board
from leaderboard.challenges.testsets import fetch_media, load_split
from leaderboard.files.scratch import has_room
from leaderboard.submissions import scheduling
from leaderboard.submissions.models import Fault, Shard, ShardState, Status
from leaderboard.submissions.rescoring import switch_if_whole
from workers import measuring, runs
from workers.leases import Lease, LeaseLost, Recording, heartbeat_seconds
from workers.patience import patiently
from workers.presence import hindrance, sandbox_fault
from workers.stopping import Interrupted, is_stopping

# Without one more utterance done. A bundle has limits of its own.
STALLED_SECONDS = 3600

logger = logging.getLogger(__name__)


@app.task(name=SCORE_SHARD)
def score_shard(shard_id: int) -> None:
    """A message wakes a worker, which then works through that shard's queue."""
    queue = Shard.objects.filter(id=shard_id).values_list("queue", flat=True).first()
    while queue and not is_stopping() and _waiting(queue).exists():
        if reason := hindrance(queue):
            logger.warning("%s", reason)
            _wait_while(lambda: hindrance(queue))
        elif not work_on_next(queue):
            return


def work_on_next(queue: str) -> bool:
    """False if there is nothing that this worker can do."""
    waiting = _waiting(queue)
    while urgent := waiting.values_list("id", "stage").first():
        if urgent[1] in Shard.CONFINED and sandbox_fault():
            waiting = waiting.exclude(stage__in=Shard.CONFINED)
        elif lease := Lease.claim(urgent[0]):
            work_on(lease)
            return True
    return False


def _wait_while(condition: Callable[[], object]) -> None:
    while not is_stopping() and condition():
        time.sleep(heartbeat_seconds())


def _waiting(queue: str) -> QuerySet[Shard]:
    # The work of a board on another version of its protocol waits for a re-score, or for another worker.
    versions = [
        Q(protocol_version=protocol.version, track__protocol_name=name)
        for name, protocol in PROTOCOLS.items()
    ]
    boards = Board.objects.filter(reduce(or_, versions))
    return Shard.objects.due().filter(queue=queue, evaluation__board__in=boards)


def work_on(lease: Lease) -> None:
    started = time.monotonic()
    try:
        with lease.kept_alive():
            record = _do(lease)
        patiently(lambda: _commit(lease, record))
        logger.info("Job finished", extra=lease.for_logs | {"seconds": round(time.monotonic() - started, 3)})
    except (Interrupted, LeaseLost):
        logger.warning("Attempt %s at shard %s lost its lease", lease.attempt, lease.shard_id)
    except Exception as error:
        patiently(partial(_record_failure, lease, error))


def _record_failure(lease: Lease, error: Exception) -> None:
    if is_stopping():
        # The signal may have reached the bundle too, which is no fault of its team's.
        lease.hand_back()
    elif isinstance(error, Refusal) and not isinstance(error, SetupFault):
        status = Status.FAILED if isinstance(error, BundleFailure) else Status.REJECTED
        lease.abandon(status, Fault.SUBMISSION, error.message)
    else:
        lease.expire(f"{type(error).__name__}: {error}")
        logger.error("Attempt %s at shard %s failed", lease.attempt, lease.shard_id, exc_info=error)


def _do(lease: Lease) -> Recording:
    related = ("evaluation__submission", "evaluation__board__track", "evaluation__board__test_set")
    shard = Shard.objects.select_related(*related).get(id=lease.shard_id)
    about = {"submission": shard.evaluation.submission_id, "stage": shard.stage, "queue": shard.queue}
    logger.info("Job started", extra=lease.for_logs | about)
    # For its copy and that copy unpacked, above the floor that uploads are held to.
    has_room(3 * shard.evaluation.submission.file_size + settings.MIN_FREE_MB * MEGABYTE)
    if shard.stage not in Shard.CONFINED:
        lease.stalls_after = STALLED_SECONDS
    test_set = load_split(shard.evaluation.board.test_set.sha256, shard.evaluation.split)
    if shard.stage in Shard.CONFINED or shard.evaluation.board.track.protocol.takes_audio:
        # Now, and not in a forked process or with the board locked.
        fetch_media(shard.evaluation.board.test_set.sha256)
    if shard.stage in Shard.CONFINED:
        return (runs.run_split if shard.stage == Shard.RUN else runs.profile)(
            shard.evaluation, test_set, lease
        )
    return measuring.measure(shard, test_set, lease)


@transaction.atomic
def _commit(lease: Lease, record: Recording) -> None:
    """The results, the board and the status change together or not at all."""
    if not (locked := lease.lock()):
        raise LeaseLost
    board, shard = locked
    record()
    lease.held.update(state=ShardState.DONE, rows_done=shard.stop - shard.start)
    scheduling.after_shard(shard, board)
    switch_if_whole(board)
