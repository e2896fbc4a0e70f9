"""Runs one step over many items, in parallel, with its progress shown and its faults gathered."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from evaluator.datasets.faults import Faults
from evaluator.extraction.pool import map_rows

Item = TypeVar("Item")


@dataclass(frozen=True)
class Steps:
    jobs: int = 1
    # Takes the results as they come, their number and a label.
    shown: Callable[[Iterable[Any], int, str], Iterable[Any]] = lambda results, count, label: results

    def run(self, label: str, work: Callable[[Item], object], items: Sequence[Item]) -> Faults:
        def attempt(row: int) -> Faults:
            with (faults := Faults()).gathered():
                try:
                    work(items[row])
                except OSError as error:
                    faults.add("file_error", "%(error)s.", error=str(error))
            return faults

        results = self.shown(map_rows(attempt, range(len(items)), self.jobs), len(items), label)
        return Faults(fault for faults in results for fault in faults)
