"""The fault run at its full length."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import Row
from tests.support.fault_run import FAULTS, fault_run

SUBMISSIONS = 200
ROUNDS_OF_FAULTS = 3


def fault_run_of_200() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        report = fault_run(Path(folder), SUBMISSIONS, ROUNDS_OF_FAULTS)
    yield Row(
        f"Accepted during {ROUNDS_OF_FAULTS * len(FAULTS)} faults, and scored as in an undisturbed run",
        f"{report.same_values} of {report.accepted}",
        "all",
        report.same_values == report.accepted >= SUBMISSIONS and report.same_boards,
    )
    yield Row(
        f"Shards committed exactly once ({report.shards_taken_again} were taken again)",
        f"{report.commits[1]} of {report.commits.total()}",
        "all",
        list(report.commits) == [1],
    )
