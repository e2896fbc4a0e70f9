"""Makes a whole set of scenes: seeded, in parallel, and from where an interrupted run stopped."""

from collections import Counter
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evaluator.datasets.faults import Faults
from evaluator.datasets.seeds import secret_seed
from evaluator.datasets.simulation.casting import Cast, Scene, Seed
from evaluator.datasets.simulation.mixing import mix
from evaluator.datasets.simulation.records import begin_or_resume, begun_settings, record_path
from evaluator.datasets.simulation.saving import save_scene, saved_utterance
from evaluator.datasets.simulation.scenarios import RATE, SCENARIOS
from evaluator.datasets.simulation.sources import Runner, read_sources
from evaluator.datasets.tracking import tracked
from evaluator.datasets.writing import new_folder, write_manifest
from evaluator.extraction.pool import map_rows, usable_cores
from evaluator.messages import Refusal, quote
from evaluator.progress import Progress
from evaluator.testset import Utterance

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
    if output.resolve().is_relative_to(noises.resolve()):
        template = "%(path)s is among the noises, so its scenes would become noises. Choose another place."
        raise Refusal("output_in_input", template, path=str(output))
    kinds = _known(scenarios)
    run = _runner(jobs or usable_cores(), progress or Progress())
    with new_folder(output, resumed_by="dataset simulate") as folder:
        sources = read_sources(speech, noises, interferers, run, faults := Faults())
        if seed is None:
            seed = int(begun_settings(folder).get("seed") or secret_seed())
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
    return lambda label, work, total: tracked(progress, map_rows(work, range(total), jobs), total, label)
