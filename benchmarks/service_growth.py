"""Each feature of the service at a real size and at ten times it."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import MOST_GROWTH, TIMES, Row, medians, show
from benchmarks.stacks import stacks_at_hand
from tests.support.data import ROOT
from tests.support.installation import installed

# The probe's imports need Django, which is set up once in a process.
PROBE = "import leaderboard.installation as i; i.prepare(); import benchmarks.growth_probe as p; p.main()"


def growth() -> Iterator[Row]:
    yield from _compare("cdsd-tta", 8250, "utterances", "embedded")
    yield from _compare("lrs2-id", 10, "speakers", "embedded")
    for stack in stacks_at_hand():
        yield from _compare("teams", 200, f"teams, {stack}", stack)


def _compare(case: str, size: int, unit: str, stack: str) -> Iterator[Row]:
    (few, least_memory), (many, most_memory) = (_probe(case, each, stack) for each in (size, TIMES * size))
    figures = [(name, show(few[name]), show(many[name]), many[name] / few[name]) for name in few]
    figures.append(
        (
            "Peak memory, with the benchmark's own data",
            f"{least_memory} MB",
            f"{most_memory} MB",
            most_memory / least_memory,
        )
    )
    for name, small, large, factor in figures:
        yield Row(
            f"{name}, {size:,} → {TIMES * size:,} {unit}",
            f"{small} → {large}, {factor:.1f}×",
            f"{MOST_GROWTH}×",
            factor <= MOST_GROWTH,
        )


def _probe(case: str, size: int, stack: str) -> tuple[dict[str, float], int]:
    """The seconds of each feature, and the megabytes of the process that did them all."""
    with TemporaryDirectory() as scratch, installed(Path(scratch), stack) as site:
        times, memory = json.loads(site.run("python", "-c", PROBE, case, size, scratch, cwd=ROOT).stdout)
        if upload := next(site.folder.glob("upload.*"), None):
            site.serve("--no-workers")
            site.run("avb", "login", site.url, "--token", site.add_user("checker"))
            [times["`avb check`"]] = medians(partial(site.run, "avb", "check", "c", "t", upload), runs=3)
        return times, memory
