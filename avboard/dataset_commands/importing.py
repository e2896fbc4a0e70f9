"""`avboard dataset import`, `check` and `split`."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from avboard.dataset_commands.exits import faults_exit
from avboard.options import AsJson, Jobs, TestSetFolder, known_protocol, pairs, words

if TYPE_CHECKING:
    from evaluator.datasets.importers.draft import Draft

app = typer.Typer()
import_app = typer.Typer(help="Make a test set from a dataset as it is distributed.", no_args_is_help=True)
app.add_typer(import_app, name="import")

NewSet = Annotated[Path, Argument(help="The test set's folder, which must not exist yet.")]
Mouths = Annotated[Path | None, Option(metavar="FOLDER", help="Mouth crops, named after the ids.")]
Root = Annotated[Path | None, Option(metavar="FOLDER", help="Where the listed files are, if they moved.")]
TextOnly = Annotated[bool, Option("--text-only", help="Leave out the media.")]


class Speakers(StrEnum):
    within = "within"
    whole = "whole"
    ignore = "ignore"


def _import(read: Callable[["Draft"], None], target: Path, jobs: int | None, as_json: bool) -> None:
    from avboard.dataset_commands.descriptions import print_imported
    from avboard.progress import showing_progress
    from evaluator.datasets.importers.draft import import_test_set
    from evaluator.extraction.pool import usable_cores

    with faults_exit(), showing_progress() as progress:
        imported = import_test_set(read, target, jobs or usable_cores(), progress)
    print(json.dumps(asdict(imported))) if as_json else print_imported(imported)


@import_app.command()
def lrs2(
    source: Annotated[Path, Argument(help="The folder with main/ and test.txt.")],
    new: NewSet,
    lists: Annotated[
        list[Path] | None, Option("--list", metavar="FILE", help="Clips to take. By default, test.txt.")
    ] = None,
    mouths: Mouths = None,
    speakers: Annotated[Path | None, Option(metavar="FILE", help="Lines of an id and its speaker.")] = None,
    text_only: TextOnly = False,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """From LRS2's lists and clips."""
    from evaluator.datasets.importers.lrs2 import read_lrs2

    _import(
        lambda draft: read_lrs2(draft, source, lists or (), mouths, speakers, text_only), new, jobs, as_json
    )


@import_app.command()
def cdsd(
    source: Annotated[Path, Argument(help="The folder with Audio/ and Text/.")],
    new: NewSet,
    only: Annotated[str | None, Option(metavar="A,B", help="Take only these speakers.")] = None,
    mouths: Mouths = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """From CDSD's recordings and labels."""
    from evaluator.datasets.importers.cdsd import read_cdsd

    _import(lambda draft: read_cdsd(draft, source, words(only) or (), mouths), new, jobs, as_json)


@import_app.command()
def realssa(
    source: Annotated[Path, Argument(help="A shard, a folder of shards, or a folder with mix.json.")],
    new: NewSet,
    member: Annotated[
        list[str] | None, Option(metavar="ROLE=ENDING", help="For shards, such as mixture=mix.wav.")
    ] = None,
    field: Annotated[
        list[str] | None, Option(metavar="NAME=KEY", help="From the metadata, such as scenario=scene.type.")
    ] = None,
    scenario: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="Rename a scenario.")] = None,
    metadata: Annotated[Path | None, Option(metavar="FILE", help="For indexes: JSON of id → scene.")] = None,
    root: Root = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """From RealSSA's WebDataset shards, or from JSON indexes."""
    from evaluator.datasets.importers.realssa import read_realssa
    from evaluator.datasets.importers.scenes import Scenes

    members, keys, names = (
        pairs("--member", member),
        pairs("--field", field),
        pairs("--scenario", scenario),
    )
    _import(
        lambda draft: read_realssa(draft, source, members, Scenes(keys, names), root, metadata),
        new,
        jobs,
        as_json,
    )


@import_app.command()
def kaldi(
    source: Annotated[Path, Argument(help="The folder with text, and any wav.scp, utt2spk and segments.")],
    new: NewSet,
    root: Root = None,
    language: Annotated[str | None, Option(help="Such as en or zh.")] = None,
    text_only: TextOnly = False,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """From a Kaldi data folder. A command in wav.scp is never run."""
    from evaluator.datasets.importers.kaldi import read_kaldi

    _import(lambda draft: read_kaldi(draft, source, root, language, text_only), new, jobs, as_json)


@app.command()
@faults_exit()
def check(
    test_set: TestSetFolder,
    protocol: Annotated[str | None, Option(help="Count as a fault whatever this protocol lacks.")] = None,
    min_group_size: Annotated[int, Option(min=1, help="As the track will have it.")] = 5,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Describe a test set, and list all its faults."""
    from avboard.dataset_commands.descriptions import print_findings
    from avboard.progress import showing_progress
    from evaluator.datasets.checking import check_test_set
    from evaluator.extraction.pool import usable_cores

    name = protocol and known_protocol(protocol)
    with showing_progress() as progress:
        findings = check_test_set(test_set, name, min_group_size, jobs or usable_cores(), progress)
    print(json.dumps(asdict(findings))) if as_json else print_findings(findings)
    if findings.faults:
        sys.stdout.flush()
        print(f"Faults ({len(findings.faults):,}):", *findings.faults, sep="\n", file=sys.stderr)
        raise typer.Exit(1)


def _share(value: float) -> float:
    if not 0 <= value < 1:
        raise typer.BadParameter("give a share from 0 to under 1, such as 0.05 for 5%")
    return value


@app.command()
@faults_exit()
def split(
    test_set: TestSetFolder,
    new: NewSet,
    sample: Annotated[float, Option(callback=_share, help="The share that is open.")] = 0.05,
    private: Annotated[float, Option(callback=_share, help="The share whose scores are hidden.")] = 0.5,
    seed: Annotated[int | None, Option(help="By default, a secret one is drawn and printed.")] = None,
    speakers: Annotated[
        Speakers, Option(help="Draw within each speaker, draw whole speakers, or ignore them.")
    ] = Speakers.within,
    opaque_ids: Annotated[
        bool, Option("--opaque-ids", help="Give random ids and file names. The key goes to NEW.ids.csv.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Copy a test set with seeded sample, public and private splits."""
    from avboard.dataset_commands.descriptions import print_split
    from avboard.progress import showing_progress
    from evaluator.datasets.seeds import secret_seed
    from evaluator.datasets.splitting import Recipe, split_test_set

    recipe = Recipe(sample, private, secret_seed() if seed is None else seed, speakers.value)
    with showing_progress() as progress:
        made = split_test_set(test_set, new, recipe, opaque_ids, progress)
    print(json.dumps(asdict(made))) if as_json else print_split(made)
