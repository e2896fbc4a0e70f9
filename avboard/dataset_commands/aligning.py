"""`avboard dataset align`."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from avboard.dataset_commands.exits import faults_exit
from avboard.options import AsJson, Jobs
from evaluator.messages import printable

if TYPE_CHECKING:
    from evaluator.datasets.alignment.ledger import Ledger
    from evaluator.datasets.alignment.shares import Shares
    from evaluator.datasets.alignment.steps import Steps

app = typer.Typer()
align = typer.Typer(help="Find labelled utterances in long recordings, as for CDSD.", no_args_is_help=True)
app.add_typer(align, name="align")

Work = Annotated[Path, Argument(help="The folder that keeps the alignment's state.")]
Reviewers = Annotated[
    int | None, Option(min=0, max=100, help="How many must agree. By default 4, or as in the last review.")
]
CROP = re.compile(r"(?:(.+)=)? *(\d+) *, *(\d+) *, *([1-9]\d*) *")


@align.command()
@faults_exit()
def search(
    test_set: Annotated[Path, Argument(help="The labelled utterances, in spoken order.")],
    recordings: Annotated[Path, Argument(help="Holds a folder of long recordings for each speaker.")],
    work: Work,
    speakers: Annotated[str, Option(metavar="A,B", help="Align only these speakers.")] = "",
    threshold: Annotated[
        float | None, Option(min=0, help="The waveform's least agreement. By default 8; lower finds more.")
    ] = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Find each utterance in its speaker's recordings. Run it again to resume."""
    from evaluator.datasets.alignment import searching

    chosen = [name for given in speakers.split(",") if (name := given.strip())]
    with _steps(jobs) as steps:
        ledger = searching.search(test_set, recordings, work, steps, chosen, threshold)
    _print(_shares(ledger), as_json)
    print("Next: `align review`, or `align write --reviewers 0` for no review.", file=sys.stderr)


@align.command()
@faults_exit()
def review(
    work: Work,
    reviewers: Reviewers = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
) -> None:
    """Serve the review page on 127.0.0.1, and print a secret link for each reviewer."""
    from evaluator.datasets.alignment.ledger import Ledger
    from evaluator.datasets.alignment.searching import search_waiting
    from leaderboard.review.server import listening

    if reviewers == 0:
        raise typer.BadParameter("to skip the review, give it to `align write`", param_hint="--reviewers 0")
    ledger = Ledger.existing(work)
    with _steps(None) as steps:
        search_waiting(ledger, steps)
    with listening(ledger, port) as server:
        for number, token in enumerate(ledger.invite(reviewers or ledger.reviewers), 1):
            print(f"Reviewer {number}: http://127.0.0.1:{server.server_port}/{token}/", flush=True)
        print("Give each person one link. Ctrl-C stops the page, and keeps every vote.", file=sys.stderr)
        server.serve_forever()


@align.command()
@faults_exit()
def status(work: Work, reviewers: Reviewers = None, as_json: AsJson = False) -> None:
    """Report the usable share of each speaker so far."""
    from evaluator.datasets.alignment.ledger import Ledger

    _print(_shares(Ledger.existing(work), reviewers), as_json)


@align.command()
@faults_exit()
def write(
    work: Work,
    target: Annotated[Path, Argument(help="The new test set's folder.")],
    crop: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]LEFT,TOP,SIDE", help="The mouth's square: for all, a speaker or a recording."),
    ] = None,
    reviewers: Reviewers = None,
    partial: Annotated[bool, Option("--partial", help="Leave out what is still undecided.")] = False,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Cut the accepted utterances into a new test set. With --reviewers 0, all that were found."""
    from evaluator.datasets.alignment.cutting import Crop
    from evaluator.datasets.alignment.finishing import EVERY_RECORDING, write_test_set
    from evaluator.datasets.alignment.ledger import Ledger

    crops = {}
    for given in crop or ():
        if not (parts := CROP.fullmatch(given)):
            raise typer.BadParameter(
                "write it in pixels, as 130,170,96 or 01=130,170,96", param_hint="--crop"
            )
        crops[parts[1] or EVERY_RECORDING] = Crop(*map(int, parts.groups()[1:]))
    ledger = Ledger.existing(work)
    agreeing = ledger.reviewers if reviewers is None else reviewers
    with _steps(jobs) as steps:
        shares = write_test_set(ledger, target, steps, agreeing, crops, partial)
    _print(shares, as_json)


@contextmanager
def _steps(jobs: int | None) -> Iterator["Steps"]:
    from avboard.progress import showing_progress
    from evaluator.datasets.alignment.steps import Steps
    from evaluator.extraction.pool import usable_cores

    with showing_progress() as progress:
        yield Steps(jobs or usable_cores(), progress)


def _shares(ledger: "Ledger", reviewers: int | None = None) -> "Shares":
    from evaluator.datasets.alignment.shares import shares_of

    return shares_of(ledger.entries(), ledger.reviewers if reviewers is None else reviewers)


def _print(shares: "Shares", as_json: bool) -> None:
    import orjson
    from rich.console import Console
    from rich.table import Column, Table

    report = shares.to_json()
    if as_json:
        print(orjson.dumps(report).decode())
        return
    columns = (Column(key.replace("_", " ").capitalize(), justify="right") for key in report["total"])
    table = Table("Speaker", *columns, box=None, pad_edge=False)
    for speaker, figures in (*report["speakers"].items(), ("All", report["total"])):
        *counts, usable = figures.values()
        table.add_row(printable(speaker), *(f"{count:,}" for count in counts), f"{usable:.1f}%")
    Console(markup=False, highlight=False, width=200).print(table)
