"""Ways to divide a test set: by a field, by several at once, or by bins of a number."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import isnan
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from evaluator.messages import Refusal, gettext_noop, quote, quote_first
from evaluator.testset import TestSet

NO_VALUE = "(none)"
MOST_VALUES_UNBINNED = 6
Group = tuple[str, ...]
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True)
class Partition:
    """`groups[members[row]]` is the group of the utterance in that row."""

    groups: list[Group]
    members: NDArray[np.intp]

    @property
    def sizes(self) -> list[int]:
        return list(np.bincount(self.members, minlength=len(self.groups)).tolist())

    @cached_property
    def rows(self) -> list[NDArray[np.intp]]:
        """Of each group."""
        return np.split(np.argsort(self.members, kind="stable"), np.cumsum(self.sizes)[:-1])

    @classmethod
    def whole(cls, size: int) -> "Partition":
        return cls([()], np.zeros(size, np.intp))


@dataclass(frozen=True)
class Grouping:
    fields: tuple[str, ...]
    bins: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @classmethod
    def named(cls, name: str, bins: Mapping[str, Sequence[float]]) -> "Grouping":
        """`name` is a field, or several joined by commas."""
        return cls(tuple(dict.fromkeys(part.strip() for part in name.split(","))), bins)

    @property
    def name(self) -> str:
        return ",".join(self.fields)

    def check(self, test_set: TestSet) -> None:
        for name in (*self.fields, *self.bins):
            if name not in test_set.group_fields:
                raise Refusal(
                    "unknown_group",
                    gettext_noop("The test set has no field %(field)s to group by. It has: %(fields)s."),
                    field=quote(name),
                    fields=quote_first(test_set.group_fields) or "–",
                )
        for name, labels in zip(self.fields, zip(*self.partition(test_set).groups, strict=True), strict=True):
            spellings: dict[str, str] = {}
            for label in labels:
                if (first := spellings.setdefault(label.casefold(), label)) != label:
                    template = gettext_noop(
                        "%(field)s has the values %(values)s, which differ only in letter case. "
                        "Spell them alike, or rename one if they are two groups."
                    )
                    values = quote_first([first, label])
                    raise Refusal("alike_groups", template, field=quote(name), values=values)

    def partition(self, test_set: TestSet) -> Partition:
        if (
            note := f"by {self.fields} {[self.bins.get(name) for name in self.fields]}"
        ) not in test_set.notes:
            test_set.notes[note] = self._partition(test_set)
        return cast(Partition, test_set.notes[note])

    def _partition(self, test_set: TestSet) -> Partition:
        labelled = [self._label(name, test_set) for name in self.fields]
        keys = list(zip(*(labels for labels, _ in labelled), strict=True))
        groups = sorted(
            set(keys),
            key=lambda group: [places[label] for label, (_, places) in zip(group, labelled, strict=True)],
        )
        numbers = {group: number for number, group in enumerate(groups)}
        return Partition(groups, np.fromiter(map(numbers.__getitem__, keys), np.intp, len(keys)))

    def _label(self, name: str, test_set: TestSet) -> tuple[list[str], dict[str, int]]:
        """Each utterance's label, and each label's place in the order that a reader expects."""
        values = test_set.splits if name == "split" else test_set.column(name)
        if name in self.bins:
            edges = sorted(set(self.bins[name]))
            between = [f"{low:.15g} to <{high:.15g}" for low, high in pairwise(edges)]
            ordered = [f"<{edges[0]:.15g}", *between, f"≥{edges[-1]:.15g}", NO_VALUE]
            labels = [
                NO_VALUE if value is None else ordered[bisect_right(edges, _number(name, value))]
                for value in values
            ]
        else:
            labels = _as_labels(values)
            ordered = sorted(set(labels), key=_natural_order)
        return labels, {label: place for place, label in enumerate(ordered)}


def usual_groups(names: Sequence[str], test_set: TestSet) -> list[str]:
    """Those of a protocol's groupings whose fields the test set has."""
    return [name for name in names if set(name.split(",")).issubset(test_set.group_fields)]


def usual_bins(names: Sequence[str], test_set: TestSet) -> dict[str, list[float]]:
    """Quarters for an overlap, as a share or a percentage, that would make a group of each clip."""
    if "overlap" not in usual_groups(names, test_set):
        return {}
    values = set(test_set.column("overlap")) - {None}
    if len(values) <= MOST_VALUES_UNBINNED or any(
        type(v) is str and not _NUMBER.fullmatch(v) for v in values
    ):
        return {}
    return {"overlap": [25, 50, 75] if max(map(float, values)) > 1 else [0.25, 0.5, 0.75]}


def _as_labels(values: Sequence[Any]) -> list[str]:
    """Text joins the number or boolean that it spells. Among texts alone, "06" and "6" stay apart."""
    texts = {value for value in set(values) if type(value) is str}
    of_others = {_as_label(value) for value in values if type(value) is not str}

    def label_of(text: str) -> str:
        if (typed := _as_label(float(text)) if _NUMBER.fullmatch(text) else text.lower()) in of_others:
            return typed
        return text.removesuffix(".0") if text.removesuffix(".0") in texts else text

    of_texts = {text: label_of(text) for text in texts}
    return [of_texts[value] if type(value) is str else _as_label(value) for value in values]


def _as_label(value: object) -> str:
    if value is None:
        return NO_VALUE
    # pandas writes 2.0 for 2 as soon as a column has a gap, and NumPy rounds -0.2 to -0.0.
    label = str(value).lower().removesuffix(".0")
    return "0" if label == "-0" else label


def _number(name: str, value: Any) -> float:
    with suppress(ValueError):
        if not isnan(number := float(value)):
            return number
    template = gettext_noop(
        "%(field)s has the value %(value)s, but bins need numbers. Give a number or null, or remove its bins."
    )
    raise Refusal("bins_need_numbers", template, field=quote(name), value=quote(value))


def _natural_order(label: str) -> tuple[bool, float, list[str | float], str]:
    number = float(label) if _NUMBER.fullmatch(label) else float("inf")
    pieces = re.split(r"(\d+)", label.casefold())
    words = [float(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
    return label == NO_VALUE, number, words, label
