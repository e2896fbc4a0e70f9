"""Checks an upload, or measures one stage on a run of its utterances."""

from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from django.conf import settings

from evaluator import scoring
from evaluator.extraction.pool import usable_cores
from evaluator.judges import judge_identity, judge_unavailable
from evaluator.protocols.base import Stage, Work
from evaluator.results import pack_tallies
from evaluator.testset import TestSet
from leaderboard.challenges.models import Board
from leaderboard.files.scratch import shared_scratch
from leaderboard.submissions.models import Evaluation, Shard
from leaderboard.submissions.stored_outputs import open_stored
from workers.leases import Lease, Recording


def measure(shard: Shard, test_set: TestSet, lease: Lease) -> Recording:
    evaluation, board = shard.evaluation, shard.evaluation.board
    protocol = board.track.protocol
    stage = next((stage for stage in protocol.stages if stage.name == shard.stage), None)
    changes: dict[str, Any] = {"versions": _installed(("avboard", *protocol.libraries))}
    tallies = {}
    # Hashing gigabytes for each of an upload's many shards would take longer than measuring them.
    with open_stored(evaluation, test_set, shared_scratch(evaluation), shard.start == 0) as checked:
        # Audio is inspected by a shard of its own, transcripts by their only one, and a bundle's as it runs.
        if not (evaluation.submission.is_run or (stage and protocol.takes_audio)):
            changes["upload_notices"] = [n.to_json() for n in scoring.inspect(protocol, test_set, checked)]
        if stage:
            _require_the_boards_judge(board, stage)
            rows, jobs = range(shard.start, shard.stop), settings.JOBS or usable_cores()
            tallies = protocol.measure(
                test_set, checked, Work(stage, rows, board.plan.judges, jobs, lease.advance)
            )

    def record() -> None:
        lease.held.update(tallies=pack_tallies(tallies))
        Evaluation.objects.filter(id=evaluation.id).update(**changes)

    return record


def _require_the_boards_judge(board: Board, stage: Stage) -> None:
    if kind := board.track.protocol.select(stage.keys)[0].judge_kind:
        name, wanted = board.plan.judges[kind], board.plan.identities[kind]
        if (found := judge_unavailable(kind, name) or judge_identity(kind, name)) != wanted:
            raise RuntimeError(f"The board needs the judge {wanted}. This worker has: {found}")


@cache
def _installed(libraries: tuple[str, ...]) -> dict[str, str]:
    versions = {}
    for library in libraries:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
