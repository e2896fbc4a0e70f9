"""Runs a submitted bundle on one split, or profiles it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import rmtree
from time import monotonic

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_noop

from evaluator.cache import cache_folder
from evaluator.checkpoints import lookahead
from evaluator.checkpoints.bundles import Bundle, add_weights, unpack
from evaluator.checkpoints.failures import BundleFailure
from evaluator.checkpoints.inputs import read_inputs
from evaluator.checkpoints.launching import Launcher
from evaluator.checkpoints.missing_video import CONDITIONS
from evaluator.checkpoints.outputs import OutputWriter
from evaluator.checkpoints.profiling import measure_profile
from evaluator.checkpoints.running import Run as SplitRun
from evaluator.checkpoints.runtimes import find_runtime, runtime_names, unknown_runtime
from evaluator.extraction.pool import usable_cores
from evaluator.limits import Limits
from evaluator.messages import message
from evaluator.testset import PUBLIC, SAMPLE, TestSet
from leaderboard.challenges.architectures import architecture_path
from leaderboard.challenges.models import Board
from leaderboard.challenges.testsets import load_whole
from leaderboard.files.copies import on_disk
from leaderboard.files.disk import FileOnDisk, sha256_of
from leaderboard.files.keeping import discard_on_commit, store
from leaderboard.files.scratch import own_scratch
from leaderboard.submissions.models import Evaluation, Run, Status, Submission
from leaderboard.submissions.quota import allowance
from workers.leases import Lease, LeaseLost, Recording
from workers.patience import patiently
from workers.presence import hidden_folders


def run_split(evaluation: Evaluation, test_set: TestSet, lease: Lease) -> Recording:
    submission, track = evaluation.submission, evaluation.board.track
    if evaluation.split == SAMPLE:
        _require_readable_inputs(evaluation.board, lease)
    with _launcher(evaluation, lease) as (launcher, scratch):
        given = launcher.bundle.settings
        declarations = track.protocol.declare_run(
            submission.declarations, given.adaptation.steps, given.per_speaker
        )
        with closing(OutputWriter(path := scratch / "outputs.tar", launcher.limits)) as writer:
            notices = SplitRun(
                launcher,
                test_set,
                writer,
                CONDITIONS.get(evaluation.condition),
                None if evaluation.condition else track.rules.lookahead_ms,
                checks_memory=not evaluation.condition,
                advance=lease.advance,
            ).execute()
        with path.open("rb") as file:
            sha256 = sha256_of(outputs := FileOnDisk(file, None))
            stored = patiently(lambda: store("outputs", outputs, sha256))

    def record() -> None:
        discard_on_commit(Run.objects.get(evaluation=evaluation).outputs)
        Run.objects.filter(evaluation=evaluation).update(outputs=stored)
        Evaluation.objects.filter(id=evaluation.id).update(upload_notices=[n.to_json() for n in notices])
        if evaluation.split == SAMPLE:
            Submission.objects.filter(id=submission.id).update(declarations=declarations)

    return record


def profile(evaluation: Evaluation, sample: TestSet, lease: Lease) -> Recording:
    """A model that cannot take the profile's input still scores, unless the track needs its look-ahead."""
    budget, notices = evaluation.board.track.rules.lookahead_ms, evaluation.upload_notices
    with _launcher(evaluation, lease) as (launcher, _):
        launcher.log.note("Measuring the profile")
        speaker = sample.utterances[0]["speaker"] if launcher.bundle.settings.per_speaker else None
        try:
            measured = measure_profile(launcher, speaker, lease.advance)
        except BundleFailure as failure:
            template = gettext_noop("Its profile, on 2 s of noise, could not be measured. %(failure)s")
            if budget is not None:
                raise BundleFailure("no_profile", template, failure=failure.message) from None
            notices = [*notices, message("no_profile", template, failure=failure.message).to_json()]
            return lambda: Evaluation.objects.filter(id=evaluation.id).update(upload_notices=notices)
    if budget is not None:
        for modality, milliseconds in measured.lookahead_ms.items():
            lookahead.require_within(budget, modality, milliseconds)
    return lambda: Submission.objects.filter(id=evaluation.submission_id).update(
        profile=measured.to_json(), lookahead_ms=measured.longest_lookahead
    )


@contextmanager
def _launcher(evaluation: Evaluation, lease: Lease) -> Iterator[tuple[Launcher, Path]]:
    """Keeps the log, however the run ends."""
    track = evaluation.board.track
    scratch = own_scratch(evaluation, lease.shard_id, lease.attempt)
    run, _ = Run.objects.get_or_create(evaluation=evaluation)
    try:
        bundle = _lay_out(evaluation.submission, scratch)
        if (runtime := bundle.settings.runtime) not in track.rules.runtimes:
            raise unknown_runtime(runtime, track.rules.runtimes)
        if runtime not in runtime_names():
            raise RuntimeError(f"This worker lacks the runtime {runtime}. Build it with: avboard runtime add")
        started, seconds = monotonic(), 0.0
        launcher = Launcher(
            bundle,
            find_runtime(runtime),
            track.protocol.task,
            track.rules.inputs,
            _within_compute_quota(track.rules.limits, evaluation),
            settings.JOBS or usable_cores(),
            hidden_folders(),
        )
        try:
            yield launcher, scratch
            seconds = monotonic() - started
        except (BundleFailure, LeaseLost):  # Our own failures cost nothing, but a cancelled run does.
            seconds = monotonic() - started
            raise
        finally:
            patiently(lambda: _keep_log(run, lease, seconds, str(launcher.log)))
    finally:
        rmtree(scratch, ignore_errors=True)


def _keep_log(run: Run, lease: Lease, seconds: float, log: str) -> None:
    held, cancelled = Q(evaluation__shards__in=lease.held), Q(evaluation__submission__status=Status.CANCELLED)
    Run.objects.filter(held | cancelled, id=run.id).update(seconds=seconds)
    Run.objects.filter(held, id=run.id).update(log=run.log + log)


def _require_readable_inputs(board: Board, lease: Lease) -> None:
    """Once for each test set, and before any hidden input, so that a damaged file costs no one quota."""
    test_set = load_whole(sha256 := board.test_set.sha256)
    for name in board.track.rules.inputs:
        if not (mark := cache_folder("references") / f"{sha256}.{name}.read").exists():
            for utterance in test_set.utterances:
                read_inputs(test_set, utterance, [name])
                lease.advance(0)
            mark.touch()


def _within_compute_quota(limits: Limits, evaluation: Evaluation) -> Limits:
    if evaluation.split != PUBLIC or evaluation.condition:
        return limits
    left = allowance(evaluation.submission.team, evaluation.board, timezone.now()).compute_minutes
    return limits if left is None else replace(limits, run_minutes=min(limits.run_minutes, max(1, left)))


def _lay_out(submission: Submission, scratch: Path) -> Bundle:
    path, target = on_disk(str(submission.file.name), scratch / "copies"), scratch / "bundle"
    if not submission.architecture:
        return unpack(path, submission.file_name, target, settings.LIMITS)
    architecture = unpack(
        architecture_path(submission.architecture_sha256, scratch / "copies"),
        submission.architecture,
        target,
        settings.LIMITS,
    )
    return add_weights(architecture, path, submission.file_name, settings.LIMITS)
