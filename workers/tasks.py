"""Takes a shard, works on it, and commits how that ended."""

import logging
from functools import reduce
from operator import or_

from django.db import transaction
from django.db.models import Q

from evaluator.checkpoints.failures import BundleFailure
from evaluator.messages import Refusal, SetupFault
from evaluator.protocols import PROTOCOLS
from leaderboard.broker import SCORE_SHARD, app
from leaderboard.challenges.models import Board
from leaderboard.challenges.testsets import load_split
from leaderboard.submissions import scheduling
from leaderboard.submissions.models import Fault, Shard, ShardState, Status
from leaderboard.submissions.rescoring import switch_if_whole
from workers import measuring, runs
from workers.leases import Lease, LeaseLost, Recording
from workers.presence import sandbox_fault

logger = logging.getLogger(__name__)


@app.task(name=SCORE_SHARD)
def score_shard(shard_id: int) -> None:
    """There is a message for each shard, but a worker takes the most urgent one of that shard's queue."""
    waiting = Shard.objects.filter(
        state=ShardState.QUEUED, queue__in=Shard.objects.filter(id=shard_id).values("queue")
    )
    # The work of a board on another version of its protocol waits for a re-score, or for another worker.
    versions = [
        Q(protocol_version=protocol.version, track__protocol_name=name)
        for name, protocol in PROTOCOLS.items()
    ]
    waiting = waiting.filter(evaluation__board__in=Board.objects.filter(reduce(or_, versions)))
    while urgent := waiting.values_list("id", "stage").first():
        if urgent[1] in Shard.CONFINED and sandbox_fault():
            waiting = waiting.exclude(stage__in=Shard.CONFINED)
        elif lease := Lease.claim(urgent[0]):
            work_on(lease)
            return


def work_on(lease: Lease) -> None:
    try:
        with lease.kept_alive():
            record = _do(lease)
        _commit(lease, record)
    except LeaseLost:
        logger.warning("Attempt %s at shard %s lost its lease", lease.attempt, lease.shard_id)
        lease.on_loss()
    except Exception as error:
        if isinstance(error, Refusal) and not isinstance(error, SetupFault):
            status = Status.FAILED if isinstance(error, BundleFailure) else Status.REJECTED
            lease.abandon(status, Fault.SUBMISSION, error.message)
        else:
            logger.exception("Attempt %s at shard %s failed", lease.attempt, lease.shard_id)
            lease.expire(f"{type(error).__name__}: {error}")


def _do(lease: Lease) -> Recording:
    related = ("evaluation__submission", "evaluation__board__track", "evaluation__board__test_set")
    shard = Shard.objects.select_related(*related).get(id=lease.shard_id)
    test_set = load_split(shard.evaluation.board.test_set.sha256, shard.evaluation.split)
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
