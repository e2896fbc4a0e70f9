"""`avboard dataset speakers`: the LRS2-ID split."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from avboard.dataset_commands.exits import faults_exit
from avboard.options import AsJson, Jobs, TestSetFolder, words

if TYPE_CHECKING:
    from evaluator.datasets.speakers.overlap import Findings


app = typer.Typer()
commands = typer.Typer(
    help="Find LRS2's speakers by their faces, and make a zero-shot set.", no_args_is_help=True
)
app.add_typer(commands, name="speakers")

Work = Annotated[Path, Argument(help="The folder that `embed` made.")]
Speakers = Annotated[str, Option(metavar="A,B", help="Numbers that `cluster` printed. 42+57 joins two.")]
Margin = Annotated[
    float | None,
    Option(
        min=0, max=2, help="Others this near a test speaker count as them. By default, 1.5 × the distance."
    ),
]

TITLES = {
    "lists": "Lists",
    "test_overlap": "The test list's speakers, seen or unseen in the other lists",
    "speakers": "Speakers",
    "training_lists": "Training lists",
}


@commands.command()
@faults_exit()
def embed(
    lrs2: Annotated[Path, Argument(help="The folder with main/, pretrain/ and the lists.")],
    work: Annotated[Path, Argument(help="A new folder for the embeddings.")],
    model: Annotated[Path | None, Option(exists=True, dir_okay=False, help="ArcFace, as ONNX.")] = None,
    embeddings: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="Ready ones: an .npz of ids and embeddings.")
    ] = None,
    lists: Annotated[str, Option(metavar="A,B", help="The lists to read.")] = "pretrain,train,val,test",
    frames: Annotated[int, Option(min=1, max=1000, help="How many to average in each clip.")] = 5,
    crop: Annotated[float, Option(min=0.05, max=1, help="The face's square, as a share of the frame.")] = 0.7,
    lower: Annotated[float, Option(min=-0.5, max=0.5, help="Move the square down by this share.")] = 0.0,
    raw_pixels: Annotated[
        bool | None,
        Option(
            "--raw-pixels/--scaled-pixels",
            help="Feed 0 to 255, or -1 to 1. By default, as the graph implies.",
        ),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Embed every clip's face. If it is interrupted, run it again to go on."""
    from avboard.progress import showing_progress
    from evaluator.datasets.speakers import embedding
    from evaluator.datasets.speakers.faces import Crop
    from evaluator.extraction.pool import usable_cores

    if model and not embeddings:
        source = embedding.from_model(model, Crop(crop, lower), frames, raw_pixels)
    elif embeddings and not model:
        source = embedding.from_file(embeddings, Crop(crop, lower))
    else:
        raise typer.BadParameter("give one of them", param_hint="--model or --embeddings")
    with showing_progress() as progress:
        corpus = embedding.embed(lrs2, work, source, words(lists) or (), jobs or usable_cores(), progress)
    print(f"Embedded {len(corpus.keys):,} clips in {work}. See {embedding.CROPS_NAME} there, then `cluster`.")


@commands.command()
@faults_exit()
def cluster(
    work: Work,
    distance: Annotated[float, Option(min=0.0001, max=1, help="DBSCAN's eps, as cosine distance.")] = 0.4,
    min_clips: Annotated[int, Option(min=1, max=100, help="DBSCAN's min_samples.")] = 2,
    top: Annotated[int, Option(min=1, help="How many speakers to show.")] = 30,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Give each clip a speaker, and show the lists' overlap and the speakers to choose from."""
    from avboard.progress import showing_progress
    from evaluator.datasets.speakers import clustering, overlap
    from evaluator.extraction.pool import usable_cores

    with showing_progress() as progress:
        found = clustering.cluster(work, distance, min_clips, jobs or usable_cores(), progress)
    _print(overlap.describe(found, top), as_json)


@commands.command()
@faults_exit()
def faces(work: Work, sheet: Annotated[Path, Argument(metavar="SHEET.png")], speakers: Speakers) -> None:
    """Draw the speakers' faces, and those of the speakers nearest to them."""
    from evaluator.datasets.speakers.clustering import Clustering
    from evaluator.datasets.speakers.sheets import draw_speakers

    draw_speakers(Clustering.load(work), words(speakers) or [speakers], sheet)
    print(f"The faces are in {sheet}.")


@commands.command()
@faults_exit()
def make(
    work: Work,
    target: Annotated[Path, Argument(help="A new folder for the sets and the training lists.")],
    speakers: Speakers,
    mouths: Annotated[Path | None, Option(help="A tree of mouth crops, which bundles need.")] = None,
    adaptation_minutes: Annotated[float, Option(min=0, help="For each speaker.")] = 3,
    margin: Margin = None,
    seed: int = 0,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Make test and adaptation sets of the speakers, and training lists without them."""
    from avboard.progress import showing_progress
    from evaluator.datasets.speakers import making
    from evaluator.extraction.pool import usable_cores

    names = words(speakers) or ()
    with showing_progress() as progress:
        findings = making.make(
            work, target, names, adaptation_minutes, seed, margin, mouths, jobs or usable_cores(), progress
        )
    _print(findings, as_json)


@commands.command()
@faults_exit()
def check(
    work: Work,
    test_set: TestSetFolder,
    lists: Annotated[list[Path], Argument(help="The lists that training uses.")],
    margin: Margin = None,
    as_json: AsJson = False,
) -> None:
    """Refuse a test set that shares a speaker with a training list."""
    from evaluator.datasets.speakers import zero_shot

    counts = zero_shot.check(work, test_set, lists, margin)
    verdict = (
        "Zero-shot: none of the {test_speakers:,} test speakers is in the {training_clips:,} training clips."
    )
    print(json.dumps(counts) if as_json else verdict.format(**counts))


def _print(findings: "Findings", as_json: bool) -> None:
    from avboard.reports import print_aligned

    if as_json:
        print(json.dumps(asdict(findings)))
        return
    for name, rows in findings.tables.items():
        if rows:
            print(TITLES[name])
            cells = ([f"{v:,.2f}" if isinstance(v, float) else str(v) for v in row.values()] for row in rows)
            print_aligned([[key.replace("_", " ") for key in rows[0]], *cells], "<".ljust(len(rows[0]), ">"))
            print()
    for notice in findings.notices:
        print(f"Notice: {notice}", file=sys.stderr)
