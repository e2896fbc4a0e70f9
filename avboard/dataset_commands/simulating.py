"""`avboard dataset simulate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from avboard.dataset_commands.exits import faults_exit
from avboard.options import AsJson, Jobs

app = typer.Typer()


@app.command()
@faults_exit()
def simulate(
    speech: Annotated[Path, Argument(help="A test set of clean speech: id, speaker, text, audio, video.")],
    noises: Annotated[Path, Argument(help="A folder of noises, with sudden events under events/.")],
    output: Annotated[Path, Argument(help="The new test set. Repeat the command to resume it.")],
    scenes: Annotated[int | None, Option(min=1, help="By default, one for each target utterance.")] = None,
    scenario: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="small_meeting, medium_indoor, large_public or outdoor. By default, all."
        ),
    ] = None,
    interferers: Annotated[
        Path | None, Option(metavar="SET", help="Take the near and far speech from this test set.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="By default, a secret one is drawn and printed.")] = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Simulate noisy rooms in the manner of RealSSA-Sim, as a fresh test set for realssa-sim."""
    from avboard.progress import showing_progress
    from evaluator.datasets.simulation import running

    with showing_progress() as progress:
        made = running.simulate(
            speech,
            noises,
            output,
            interferers=interferers,
            scenes=scenes,
            scenarios=scenario or (),
            seed=seed,
            jobs=jobs,
            progress=progress,
            say=lambda text: print(text, file=sys.stderr),
        )
    if as_json:
        print(json.dumps(made))
    else:
        kinds = ", ".join(f"{count:,} {name}" for name, count in made["scenarios"].items())
        print(f"Made {output}: {made['seconds'] / 60:,.1f} minutes of scenes ({kinds}).")
