"""From an upload to a report. The workers make the same calls on the protocol, a shard at a time."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from evaluator.cache import scratch_folder
from evaluator.checkpoints.options import BundleOptions
from evaluator.checkpoints.recognising import is_bundle_path, is_weights
from evaluator.comparing import Comparison, compare_results
from evaluator.declarations import parse_declarations
from evaluator.extraction.pool import usable_cores
from evaluator.limits import Limits
from evaluator.messages import Message, Refusal, gettext_noop, message, quote
from evaluator.plan import known_keys, make_plan
from evaluator.progress import Progress
from evaluator.protocols import AnyProtocol, get_protocol
from evaluator.protocols.base import Checked, Stage, Work
from evaluator.readers.archives import cannot_read
from evaluator.readers.manifest import manifest_path, read_test_set
from evaluator.report import Report, build_report, choose_groupings
from evaluator.results import Results
from evaluator.testset import RANKED_SPLITS, SAMPLE, TestSet


def check(
    protocol: AnyProtocol, test_set: TestSet, upload: Any, declared: Mapping[str, Any], limits: Limits
) -> Checked[Any]:
    return protocol.check(test_set, upload, parse_declarations(protocol.declarations, declared), limits)


def inspect(protocol: AnyProtocol, test_set: TestSet, checked: Checked[Any]) -> list[Message]:
    """Makes the last checks, and gives all that there is to say before any score."""
    notices = checked.notices + protocol.inspect(test_set, checked)
    if not test_set.has_speakers and any(metric.across_speakers for metric in protocol.metrics):
        template = gettext_noop(
            "The test set has no speaker labels, so tests treat each utterance as a unit."
        )
        notices.append(message("no_speakers", template))
    return notices


def score(
    protocol: str,
    test_set: str | PathLike[str],
    submission: str | PathLike[str],
    *,
    metrics: Sequence[str] | None = None,
    declarations: Mapping[str, Any] | None = None,
    judges: Mapping[str, str] | None = None,
    groups: Sequence[str] | None = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    split: str | None = None,
    utterances: bool = False,
    jobs: int | None = None,
    limits: Limits | None = None,
    progress: Progress | None = None,
    bundle: BundleOptions | None = None,
    analysis: bool = False,
) -> Report:
    """Scores a file, folder, archive or bundle against a test set's folder. Raises `Refusal` on bad input.

    A group is a field of the manifest, or several joined by commas. `bins` gives the edges of numeric ones.
    """
    chosen, path, bundle = get_protocol(protocol), Path(submission), bundle or BundleOptions()
    limits, progress = limits or Limits.from_environment(), progress or Progress()
    cores = jobs or usable_cores()
    required = chosen.required_fields(metrics and known_keys(chosen, metrics))
    with ExitStack() as stack:
        try:
            name = path.resolve().name if path.is_dir() else path.name
            path.stat()
            if not (is_run := bundle.needs_a_bundle or is_weights(name) or is_bundle_path(path, limits)):
                upload = stack.enter_context(
                    chosen.open(path, name, limits, stack.enter_context(scratch_folder()))
                )
        except OSError as error:
            raise cannot_read(error, path) from None
        scored = _choose_split(read_test_set(Path(test_set), required), split)
        if not chosen.takes_audio:  # Faults in reference audio are found as it is read.
            chosen.check_references(scored)
        plan = make_plan(chosen, scored, metrics, judges or {})
        groupings = choose_groupings(chosen, scored, groups, bins or {})

        def report_on(checked: Checked[Any], stages: Sequence[Stage]) -> Report:
            notices = inspect(chosen, scored, checked)
            results = Results(chosen, scored, checked.declarations, {})
            for stage in stages:
                progress.start(stage, len(scored))
                work = Work(stage, range(len(scored)), plan.judges, cores, progress.advance)
                results.tallies.update(chosen.measure(scored, checked, work))
                progress.finish(stage, results, plan)
            notices += chosen.notices(results.tallies)
            report = build_report(results, plan, notices, groupings, metrics or (), utterances)
            return replace(
                _analysed(report, checked) if analysis else report, test_set=_identity(Path(test_set), scored)
            )

        if not is_run:
            return report_on(check(chosen, scored, upload, declarations or {}, limits), plan.stages(chosen))

        from evaluator.checkpoints.local import run_variants

        declared = parse_declarations(chosen.declarations, declarations or {})
        runs = run_variants(path, chosen, scored, declared, bundle, limits, cores, progress)
        ranking = [stage for stage in plan.stages(chosen) if plan.ranks_by(stage)] or plan.stages(chosen)
        reports = {
            variant: report_on(checked, ranking if variant.condition else plan.stages(chosen))
            for variant, checked in stack.enter_context(closing(runs))
        }
    return replace(
        next(iter(reports.values())),
        was_run=True,
        scopes={v.scope: report.metrics for v, report in reports.items() if v.scope and not v.condition},
        missing_video={v.condition.name: report.metrics for v, report in reports.items() if v.condition},
    )


def compare(
    protocol: str,
    test_set: str | PathLike[str],
    a: str | PathLike[str],
    b: str | PathLike[str],
    *,
    metric: str | None = None,
    groups: Sequence[str] | None = None,
    **options: Any,
) -> Comparison:
    """Scores two submissions, with any of `score`'s options, and tests A minus B."""
    chosen = get_protocol(protocol)
    key = metric or next(key for key in chosen.board_columns if chosen.is_ratio(key))
    first, second = (
        score(protocol, test_set, path, metrics=[key], groups=groups, **options) for path in (a, b)
    )
    for path, report in ((a, first), (b, second)):
        if reason := report.unavailable.get(key):
            template = gettext_noop("%(file)s has no %(key)s to compare. %(reason)s")
            raise Refusal("not_comparable", template, file=quote(Path(path).name), key=key, reason=reason)
    groupings = choose_groupings(chosen, first.results.test_set, groups, options.get("bins") or {})
    return compare_results(first.results, second.results, first.plan.describe(chosen, [key])[0], groupings)


def _analysed(report: Report, checked: Checked[Any]) -> Report:
    from evaluator.analysis import analyse

    metric = report.leading_metric
    return replace(report, analysis=analyse(report.results, checked, metric)) if metric else report


def _identity(location: Path, scored: TestSet) -> dict[str, Any]:
    with (path := manifest_path(location).resolve()).open("rb") as manifest:
        sha256 = hashlib.file_digest(manifest, "sha256").hexdigest()
    return {"name": path.parent.name, "manifest_sha256": sha256, "splits": sorted(set(scored.splits))}


def _choose_split(test_set: TestSet, split: str | None) -> TestSet:
    if split is None:
        return test_set.only(*RANKED_SPLITS) or test_set.only(SAMPLE)
    if split not in test_set.splits:
        template = gettext_noop("The test set has no %(split)s split. It has: %(splits)s.")
        raise Refusal(
            "unknown_split", template, split=quote(split), splits=", ".join(sorted(set(test_set.splits)))
        )
    return test_set.only(split)
