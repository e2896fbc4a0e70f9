"""Runs a bundle for `avboard score` and `avboard profile`."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evaluator.cache import cache_root, scratch_folder
from evaluator.checkpoints.bundles import Bundle, add_weights, unpack
from evaluator.checkpoints.canary import why_unconfined
from evaluator.checkpoints.inputs import INPUT_NAMES, on_offer, usual_inputs, why_not_at_our_rate
from evaluator.checkpoints.launching import Launcher
from evaluator.checkpoints.missing_video import CONDITIONS, Condition
from evaluator.checkpoints.options import BundleOptions
from evaluator.checkpoints.outputs import OutputWriter, open_outputs
from evaluator.checkpoints.profile import Profile
from evaluator.checkpoints.profiling import measure_profile
from evaluator.checkpoints.recognising import is_weights
from evaluator.checkpoints.running import Run
from evaluator.checkpoints.runtimes import find_runtime
from evaluator.declarations import Declarations
from evaluator.limits import Limits
from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.progress import Progress
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import RUNNING, Checked, Task
from evaluator.readers.archives import cannot_read
from evaluator.testset import SPLITS, TestSet


@dataclass(frozen=True)
class Variant:
    """One way to run the bundle."""

    scope: str | None = None
    condition: Condition | None = None


def profile(
    path: str | Path,
    options: BundleOptions | None = None,
    speaker: str | None = None,
    limits: Limits | None = None,
) -> Profile:
    """Of a bundle's folder or archive. `speaker` picks the checkpoint of a `per_speaker` bundle."""
    options, limits = options or BundleOptions(), limits or Limits.from_environment()
    offered = [name for name in INPUT_NAMES if name in (options.inputs or INPUT_NAMES)]
    with (
        scratch_folder() as scratch,
        _launcher(Path(path), options, None, offered, limits, 1, scratch) as launcher,
    ):
        if launcher.bundle.settings.per_speaker != (speaker is not None):
            template = gettext_noop("Give --speaker if bundle.toml sets per_speaker, and only then.")
            raise Refusal("bad_settings", template)
        return measure_profile(launcher, speaker)


def run_variants(
    path: Path,
    protocol: AnyProtocol,
    test_set: TestSet,
    declarations: Declarations,
    options: BundleOptions,
    limits: Limits,
    jobs: int,
    progress: Progress,
) -> Generator[tuple[Variant, Checked[Any]], None, None]:
    """The plain run comes first. Each one's outputs last until the next is asked for."""
    offered = _offered(protocol, test_set, options)
    scopes: Sequence[str | None] = list(dict.fromkeys(map(str.lower, options.scopes)))
    scopes = scopes or [None]
    variants = [
        *map(Variant, scopes),
        *(Variant(scopes[0], c) for c in CONDITIONS.values() if options.missing_video),
    ]
    other_rate = why_not_at_our_rate(test_set) if protocol.takes_audio else None
    with (
        scratch_folder() as scratch,
        _launcher(path, options, protocol.task, offered, limits, jobs, scratch, test_set.folder) as launcher,
    ):
        settings = launcher.bundle.settings
        declarations = protocol.declare_run(declarations, settings.adaptation.steps, settings.per_speaker)
        for variant in variants:
            notices = {str(other_rate): other_rate} if other_rate else {}
            is_first = variant == variants[0]
            progress.start(RUNNING, len(test_set))
            with closing(OutputWriter(outputs := scratch / "outputs.tar", limits)) as writer:
                for split in filter(set(test_set.splits).__contains__, SPLITS):
                    run = Run(
                        _with_scope(launcher, variant.scope),
                        test_set.only(split),
                        writer,
                        variant.condition,
                        options.lookahead_budget_ms if is_first else None,
                        checks_memory=is_first,
                        advance=progress.advance,
                    )
                    notices |= {str(notice): notice for notice in run.execute()}
            with open_outputs(outputs, protocol, test_set, declarations) as checked:
                yield variant, replace(checked, notices=list(notices.values()))


@contextmanager
def _launcher(
    path: Path,
    options: BundleOptions,
    task: Task | None,
    offered: Sequence[str],
    limits: Limits,
    threads: int,
    scratch: Path,
    test_set: Path | None = None,
) -> Iterator[Launcher]:
    hidden = [cache_root() / "references", *([test_set] if test_set else [])]
    if not options.trust and (reason := why_unconfined(hidden)):
        template = gettext_noop("The bundle was not run. %(reason)s If it is your own, add --trust.")
        raise Refusal("no_sandbox", template, reason=reason)
    source = options.architecture or path
    if test_set and not options.trust and test_set.resolve().is_relative_to(source.resolve()):
        template = gettext_noop(
            "The test set lies inside the bundle, which could read its references. Move it."
        )
        raise Refusal("references_in_bundle", template)
    try:
        bundle = _lay_out(path, options, scratch / "bundle", limits)
    except OSError as error:
        raise cannot_read(error, path) from None
    runtime = find_runtime(bundle.settings.runtime)
    launcher = Launcher(bundle, runtime, task, offered, limits, threads, hidden, options.trust)
    try:
        yield launcher
    finally:
        if options.show_log:
            options.show_log(str(launcher.log))


def _lay_out(path: Path, options: BundleOptions, target: Path, limits: Limits) -> Bundle:
    if options.architecture:
        architecture = unpack(options.architecture, options.architecture.name, target, limits)
        return add_weights(architecture, path, path.name, limits)
    if path.is_file() and is_weights(path.name):
        template = gettext_noop(
            "%(file)s holds only weights. Name the bundle that loads them with --architecture."
        )
        raise Refusal("no_architecture", template, file=quote(path.name))
    name = path.resolve().name
    return Bundle.at(path, name) if options.trust and path.is_dir() else unpack(path, name, target, limits)


def _offered(protocol: AnyProtocol, test_set: TestSet, options: BundleOptions) -> list[str]:
    offered = (
        usual_inputs(protocol, test_set) if options.inputs is None else on_offer(test_set, options.inputs)
    )
    needed = [
        *(options.inputs or ()),
        *["video"] * options.missing_video,
        *["mixture"] * protocol.takes_audio,
    ]
    for name in (name for name in needed if name not in offered):
        template = gettext_noop("This run needs the input %(name)s. On offer for every utterance: %(names)s.")
        raise Refusal("missing_input", template, name=quote(name), names=", ".join(offered) or "–")
    asked: Mapping[Task, bool] = {
        "adapt": bool(options.scopes),
        "extract": options.lookahead_budget_ms is not None,
    }
    if any(is_asked and task != protocol.task for task, is_asked in asked.items()):
        template = gettext_noop(
            "Scopes are for test-time adaptation, and a look-ahead budget is for extraction."
        )
        raise Refusal("not_applicable", template)
    return offered


def _with_scope(launcher: Launcher, scope: str | None) -> Launcher:
    """The bundle's own rates belong to its own scope, so any other gets its defaults."""
    settings = launcher.bundle.settings
    if scope in (None, settings.adaptation.scope):
        return launcher
    defaults = dict.fromkeys(("learning_rate", "final_learning_rate", "beta", "negative_weight"))
    adaptation = settings.adaptation.model_copy(update={"scope": scope, **defaults})
    return replace(
        launcher,
        bundle=replace(launcher.bundle, settings=settings.model_copy(update={"adaptation": adaptation})),
    )
