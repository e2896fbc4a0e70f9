"""Runs one step over many items, in parallel, with its progress shown and its faults gathered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from evaluator.datasets.faults import Faults
from evaluator.datasets.tracking import UNSHOWN, tracked
from evaluator.extraction.pool import map_rows
from evaluator.progress import Progress

Item = TypeVar("Item")


@dataclass(frozen=True)
class Steps:
    jobs: int = 1
    progress: Progress = UNSHOWN

    def run(self, label: str, work: Callable[[Item], object], items: Sequence[Item]) -> Faults:
        def attempt(row: int) -> Faults:
            with (faults := Faults()).gathered():
                try:
                    work(items[row])
                except OSError as error:
                    faults.add("file_error", "%(error)s.", error=str(error))
            return faults

        results = tracked(self.progress, map_rows(attempt, range(len(items)), self.jobs), len(items), label)
        return Faults(fault for faults in results for fault in faults)
