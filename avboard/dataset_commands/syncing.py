"""`avboard dataset sync`: SyncNet as a check of a test set."""

import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from avboard.exits import refusals_exit
from avboard.options import AsJson, Jobs, TestSetFolder
from evaluator.messages import printable

if TYPE_CHECKING:
    from evaluator.datasets.sync import SyncFindings

app = typer.Typer()


@app.command()
@refusals_exit()
def sync(
    test_set: TestSetFolder,
    weights: Annotated[
        Path, Option(exists=True, dir_okay=False, help="SyncNet's: the released ones, or your own.")
    ],
    max_offset: Annotated[int, Option(min=0, max=14, help="More frames than this is out of sync.")] = 1,
    min_confidence: Annotated[float, Option(min=0, help="Less than this is the wrong face.")] = 3.0,
    crop: Annotated[
        float | None, Option(min=0.05, max=1, help="The square to cut from a face, as a share of the frame.")
    ] = None,
    lower: Annotated[
        float | None, Option(min=-0.5, max=0.5, help="How far below the centre it lies, as a share.")
    ] = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Report each clip's offset and confidence, and flag those out of sync or with the wrong face."""
    from avboard.progress import showing_progress
    from evaluator.datasets.sync import Tolerance, check_sync
    from evaluator.extraction.pool import usable_cores

    tolerance = Tolerance(max_offset, min_confidence)
    with showing_progress() as progress:
        findings = check_sync(test_set, weights, tolerance, crop, lower, jobs or usable_cores(), progress)
    print(json.dumps(asdict(findings))) if as_json else _print(findings)
    if faults := [clip.fault for clip in findings.clips if clip.fault]:
        print(*faults, sep="\n", file=sys.stderr)
        raise typer.Exit(1)


def _print(findings: "SyncFindings") -> None:
    from avboard.reports import print_aligned

    rows = [["id", "offset", "confidence", "distance", "sound", "flag"]]
    for clip in findings.clips:
        figures = ["–"] * 3
        if found := clip.sync:
            figures = [f"{found.offset:+d}", f"{found.confidence:.2f}", f"{found.distance:.2f}"]
        flag = "" if clip.verdict == "in_sync" else clip.verdict.replace("_", " ")
        rows.append([printable(clip.id), *figures, clip.sound or "–", flag])
    print_aligned(rows, "<>>><<")
    counts = Counter(clip.verdict.replace("_", " ") for clip in findings.clips)
    print("\n" + ", ".join(f"{count:,} {verdict}" for verdict, count in counts.most_common()) + ".")
    print(f"Offsets are in frames of 40 ms, positive where the sound leads. Judge: {findings.judge}.")
