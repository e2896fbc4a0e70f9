"""`avboard baseline`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from avboard.exits import refusals_exit
from avboard.options import Jobs
from evaluator.messages import Refusal

app = typer.Typer(help="Train and pack the papers' models.", no_args_is_help=True)

Size = Annotated[str | None, Option(metavar="full|tiny", help="By default, full.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Change a setting. `avboard baseline list MODEL` shows them."),
]


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Split(StrEnum):
    sample = "sample"
    public = "public"
    private = "private"


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        template = (
            "The baselines need the package %(package)s. Install it with: pip install 'avboard[baselines]'"
        )
        raise Refusal("missing_package", template, package=str(error.name)) from None


@app.command("list")
@refusals_exit()
@_needing_the_extra()
def list_models(
    model: Annotated[str | None, Argument(help="Show this model's settings.")] = None,
    size: Size = None,
    overrides: Overrides = None,
) -> None:
    """Show the models, or one model's settings."""
    from baselines.registry import RECIPES, find_recipe
    from baselines.training.settings import flattened

    if model is None:
        for name in RECIPES:
            print(f"{name:16}{find_recipe(name).summary}")
        return
    settings = find_recipe(model).of_size(size or "full", overrides or ()).settings
    for name, value in flattened(settings.model_dump(mode="json")):
        print(f"{name} = {json.dumps(value, ensure_ascii=False)}")


@app.command()
@refusals_exit()
@_needing_the_extra()
def train(
    model: Annotated[str, Argument(help="One of `avboard baseline list`.")],
    data: Annotated[Path, Argument(help="A folder with a manifest.jsonl.")],
    run: Annotated[Path, Argument(help="The new folder for the weights. Repeat the command to resume it.")],
    size: Size = None,
    overrides: Overrides = None,
    validation: Annotated[
        Path | None, Option(metavar="SET", help="Its loss decides when to stop, and which epochs are best.")
    ] = None,
    splits: Annotated[
        list[Split] | None, Option("--split", help="Of a test set that has splits, one that may be learnt.")
    ] = None,
    leave_out: Annotated[str | None, Option(metavar="SPEAKER", help="Train without this speaker.")] = None,
    start_from: Annotated[Path | None, Option(metavar="RUN|FILE", help="Fine-tune these weights.")] = None,
    device: Annotated[Device, Option(help="auto takes a GPU if there is one.")] = Device.auto,
    jobs: Jobs = None,
    checkpoint_seconds: Annotated[float, Option(min=0, help="The time between checkpoints.")] = 60,
) -> None:
    """Train a model from a manifest."""
    from avboard.progress import showing_progress
    from baselines.training import train as training
    from baselines.training.loop import Machine
    from evaluator.extraction.pool import usable_cores

    with showing_progress() as progress:
        weights = training.train(
            model,
            data,
            run,
            size=size or "full",
            overrides=overrides or (),
            validation=validation,
            splits=[split.value for split in splits or ()],
            leave_out=leave_out,
            start_from=start_from,
            machine=Machine(device.value, jobs or usable_cores(), checkpoint_seconds, progress, progress.say),
        )
    print(f"Made {weights}.")


@app.command()
@refusals_exit()
@_needing_the_extra()
def pack(
    sources: Annotated[
        list[str],
        Argument(metavar="RUN...|MODEL", help="A run, one for each speaker left out, or a model's name."),
    ],
    bundle: Annotated[Path, Argument(help="The new folder.")],
    no_weights: Annotated[
        bool, Option("--no-weights", help="Write an architecture, which a track can list.")
    ] = False,
    weights: Annotated[Path | None, Option(metavar="FILE", help="The weights for a MODEL.")] = None,
    size: Size = None,
    overrides: Overrides = None,
) -> None:
    """Write a self-contained bundle."""
    from baselines import packing
    from baselines.registry import RECIPES, find_recipe

    is_for_a_model = bool(weights or size or overrides)
    if len(sources) == 1 and sources[0] in RECIPES and (is_for_a_model or not Path(sources[0]).is_dir()):
        if no_weights == bool(weights):
            raise typer.BadParameter("With a model's name, give either --weights or --no-weights.")
        recipe = find_recipe(sources[0]).of_size(size or "full", overrides or ())
        packing.pack(recipe, bundle, {None: weights} if weights else {})
    elif is_for_a_model:
        raise typer.BadParameter(f"--weights, --size and --set go with one of: {', '.join(RECIPES)}.")
    else:
        recipe = packing.pack_runs(list(map(Path, sources)), bundle, with_weights=not no_weights)
    kind = "an architecture" if no_weights else "a bundle"
    print(f"Made {bundle}, {kind} for {' and '.join(recipe.protocols)}.")
