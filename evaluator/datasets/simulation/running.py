"""Makes a whole set of scenes: seeded, in parallel, and from where an interrupted run stopped."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evaluator.datasets.faults import Faults
from evaluator.datasets.simulation.casting import Cast, Scene, Seed
from evaluator.datasets.simulation.records import begin_or_resume, begun_settings, record_path
from evaluator.datasets.simulation.scenarios import RATE, SCENARIOS
from evaluator.datasets.simulation.sources import Runner, read_sources
from evaluator.datasets.writing import new_folder, write_manifest
from evaluator.extraction.pool import map_rows, usable_cores
from evaluator.messages import Refusal, quote
from evaluator.progress import Progress
from evaluator.protocols.base import Stage
from evaluator.testset import Utterance

SECRET_BITS = 128
LIBRARIES = ("numpy", "scipy", "pyroomacoustics", "soxr")


def simulate(
    speech: Path,
    noises: Path,
    output: Path,
    *,
    interferers: Path | None = None,
    scenes: int | None = None,
    scenarios: Sequence[str] = (),
    seed: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    say: Callable[[str], object] = id,
) -> dict[str, Any]:
    """Without a seed, it takes that of the run that it resumes, or draws a secret one."""
    if not find_spec("pyroomacoustics"):
        template = "Simulating needs pyroomacoustics. Install it with: pip install 'avboard[datasets]'"
        raise Refusal("no_simulator", template)
    if output.resolve().is_relative_to(noises.resolve()):
        template = "%(path)s is among the noises, so its scenes would become noises. Choose another place."
        raise Refusal("output_in_input", template, path=str(output))
    kinds = _known(scenarios)
    run = _runner(jobs or usable_cores(), progress or Progress())
    with new_folder(output, resumable=True) as folder, _writing(folder):
        sources = read_sources(speech, noises, interferers, run, faults := Faults())
        if seed is None:
            seed = int(begun_settings(folder).get("seed") or secrets.randbits(SECRET_BITS))
        cast = Cast(sources, Seed(seed))
        if not faults:
            _check_cast(cast, kinds, faults)
        faults.refuse_if_any()

        planned = cast.scenes(scenes, kinds)
        # The seed is text, since readers of JSON round a number of this size.
        settings = {"seed": str(seed), "scenes": len(planned), "scenarios": kinds}
        begin_or_resume(folder, settings | sources.digests() | {name: version(name) for name in LIBRARIES})
        say(f"The seed is {seed}. Keep it secret if the set is to stay hidden.")
        if not sources.events:
            say(f"{noises} has no sounds under events/, so events are cut from the noises.")
        left = [scene for scene in planned if not record_path(folder, scene.id).exists()]
        if resumed := len(planned) - len(left):
            say(f"Resuming after {resumed:,} of {len(planned):,} scenes.")
        write_manifest(folder, _make(folder, planned, left, cast, run))
    return {
        **settings,
        "folder": str(output),
        "scenarios": Counter(scene.scenario for scene in planned),
        "speakers": len({scene.target.speaker for scene in planned}),
        "seconds": round(sum(scene.target.sound.length for scene in planned) / RATE, 2),
        "resumed": resumed,
    }


def _make(folder: Path, planned: list[Scene], left: list[Scene], cast: Cast, run: Runner) -> list[Utterance]:
    # Only now is pyroomacoustics known to be there.
    from evaluator.datasets.simulation.mixing import mix
    from evaluator.datasets.simulation.saving import save_scene, saved_utterance

    list(run("Simulating", lambda row: save_scene(folder, left[row], mix(left[row], cast), cast), len(left)))
    return [saved_utterance(folder, scene) for scene in sorted(planned, key=lambda scene: scene.id)]


def _known(scenarios: Sequence[str]) -> list[str]:
    asked = {name.lower().replace("-", "_") for name in scenarios or SCENARIOS}
    if unknown := asked - SCENARIOS.keys():
        template = "There is no scenario %(name)s. Choose from: %(known)s."
        raise Refusal("unknown_scenario", template, name=quote(min(unknown)), known=", ".join(SCENARIOS))
    return [name for name in SCENARIOS if name in asked]


def _check_cast(cast: Cast, kinds: Sequence[str], faults: Faults) -> None:
    needed = max(SCENARIOS[kind].most_near + bool(SCENARIOS[kind].far) for kind in kinds)
    if not cast.targets:
        faults.add("no_targets", "Every utterance has the same audio as an enrollment. Give each its own.")
    elif cast.fewest_other_speakers < needed:
        template = (
            "These scenes need %(needed)s speakers besides the target, and the interfering speech has "
            "%(found)s. Add speakers, or name a set of them with --interferers."
        )
        faults.add("few_speakers", template, needed=needed, found=cast.fewest_other_speakers)


def _runner(jobs: int, progress: Progress) -> Runner:
    def run(label: str, work: Callable[[int], Any], total: int) -> Iterator[Any]:
        progress.start(Stage(label, label, ()), total)
        for result in map_rows(work, range(total), jobs):
            progress.advance(1)
            yield result

    return run


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        template = "Cannot write in %(path)s: %(reason)s. Correct that, and run the same command to resume."
        raise Refusal("unwritable", template, path=str(folder), reason=str(error.strerror)) from None
    finally:
        # A run that was refused before it wrote anything leaves nothing.
        with suppress(OSError):
            folder.rmdir()
