"""Which groups may be shown without giving away the score of a few utterances.

A group's totals are a linear function of its utterances' results, so anything in the span of the shown
groups can be worked out from them. A group is shown only if that span then still holds no small set.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from evaluator.groups import Partition
from evaluator.statistics.flips import MOST_UNITS_EXACT

# A weight for each cell. A cell is the utterances that no grouping tells apart.
Combination = dict[int, Fraction | int]


def showable_groups(partitions: Sequence[Partition], min_size: int) -> list[list[bool]]:
    """For each group of each partition, whether it may be shown beside the overall score."""
    cells = Counter(zip(*(partition.members.tolist() for partition in partitions), strict=True))
    if all(size >= min_size for size in cells.values()):
        return [[True] * len(partition.groups) for partition in partitions]

    groups: dict[tuple[int, int], Combination] = defaultdict(dict)
    for cell, memberships in enumerate(cells):
        for partition_and_group in enumerate(memberships):
            groups[partition_and_group][cell] = 1

    span = _Span(list(cells.values()), min_size)
    span.protect([group for group in groups.values() if span.size(group) < min_size])
    largest_first = sorted(groups, key=lambda key: (key[0], -span.size(groups[key]), key[1]))
    shown = {key for key in largest_first if span.size(groups[key]) >= min_size and span.admit(groups[key])}
    return [
        [(place, group) in shown for group in range(len(partition.groups))]
        for place, partition in enumerate(partitions)
    ]


def speaker_statistics_are_safe(speaker_sizes: Sequence[int], min_size: int) -> bool:
    """Errors and lengths are small whole numbers, so one exact mean over speakers can solve for several."""
    return all(size >= min_size for size in speaker_sizes)


def sizes_of_units(units: NDArray[np.intp], rows: NDArray[np.intp]) -> tuple[list[int], list[int]]:
    """For each unit that has utterances among `rows`: how many it has there, and how many elsewhere."""
    in_all = np.bincount(units)
    inside = np.bincount(units[rows], minlength=len(in_all))
    return inside[inside > 0].tolist(), (in_all - inside)[inside > 0].tolist()


def intervals_are_safe(unit_sizes: Sequence[int], sizes_outside: Sequence[int], min_size: int) -> bool:
    """An interval's end is the score of some subset of the units.

    With many, that is a large and unknown one. With few, it
    can be one speaker's in a group, which their overall score turns into that of their other utterances.
    """
    return len(unit_sizes) > MOST_UNITS_EXACT or speaker_statistics_are_safe(
        [*unit_sizes, *filter(None, sizes_outside)], min_size
    )


class _Span:
    """What can be worked out so far, in reduced row echelon form. It starts with the overall score."""

    def __init__(self, cell_sizes: list[int], min_size: int) -> None:
        self.cell_sizes = cell_sizes
        self.min_size = min_size
        everything: Combination = dict.fromkeys(range(len(cell_sizes)), 1)
        self.rows = {self._pivot(everything): everything}
        self.secrets: list[Combination] = []

    def size(self, combination: Combination) -> int:
        return sum(map(self.cell_sizes.__getitem__, combination))

    def protect(self, secrets: list[Combination]) -> None:
        self.secrets = [self._unknown_part(secret) for secret in secrets if len(secret) > 1]

    def admit(self, group: Combination) -> bool:
        new = self._unknown_part(group)
        if not new:
            return True
        pivot = self._pivot(new)
        # Whole numbers are many times quicker than fractions, and nearly every weight is 1 or -1.
        scale = new[pivot] if abs(new[pivot]) == 1 else Fraction(1, new[pivot])
        new = {cell: weight * scale for cell, weight in new.items()}
        changed = [row for row in self.rows.values() if pivot in row]
        # A long row stays large, and copying each to find that out would take most of the time.
        short = (_without(row, pivot, new) for row in changed if len(row) < len(new) + self.min_size)
        secrets = [_without(secret, pivot, new) for secret in self.secrets]
        if not all(secrets) or any(map(self._is_small, chain([new], short))):
            return False
        for row in changed:
            _eliminate(row, pivot, new)
        self.rows[pivot] = new
        self.secrets = secrets
        return True

    def _is_small(self, combination: Combination) -> bool:
        return len(combination) < self.min_size and self.size(combination) < self.min_size

    def _pivot(self, combination: Combination) -> int:
        # Taking the largest cell leaves the small ones in rows of their own, where `admit` sees them.
        return max(combination, key=self.cell_sizes.__getitem__)

    def _unknown_part(self, combination: Combination) -> Combination:
        unknown = dict(combination)
        for pivot in self.rows.keys() & combination.keys():
            _eliminate(unknown, pivot, self.rows[pivot])
        return unknown


def _without(combination: Combination, pivot: int, row: Combination) -> Combination:
    return _eliminate(dict(combination), pivot, row) if pivot in combination else combination


def _eliminate(combination: Combination, pivot: int, row: Combination) -> Combination:
    """In place."""
    factor = combination[pivot]
    for cell, weight in row.items():
        if rest := combination.pop(cell, 0) - factor * weight:
            combination[cell] = rest
    return combination
