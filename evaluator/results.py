"""Per-utterance results, and the scores of any group of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO

import numpy as np
from numpy.typing import NDArray

from evaluator.declarations import Declarations
from evaluator.groups import Grouping, Partition
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import Ratio, Scores, Summary, Tallies
from evaluator.statistics.flips import Interval, sign_flip
from evaluator.testset import TestSet


@dataclass(frozen=True)
class Results:
    protocol: AnyProtocol
    test_set: TestSet
    declarations: Declarations
    tallies: Tallies

    def of_split(self, split: str) -> "Results":
        rows = np.array(self.test_set.rows_in(split), np.intp)
        tallies = {key: column[rows] for key, column in self.tallies.items()}
        return Results(self.protocol, self.test_set.only(split), self.declarations, tallies)

    def of_rows(self, rows: NDArray[np.intp]) -> "Results":
        test_set = TestSet([self.test_set.utterances[row] for row in rows], (), self.test_set.folder)
        return replace(
            self, test_set=test_set, tallies={key: column[rows] for key, column in self.tallies.items()}
        )

    def ratio_by(self, key: str, partition: Partition) -> Ratio | None:
        if not self.protocol.is_ratio(key) or not (ratio := self.protocol.ratio(key, self.tallies)):
            return None
        sums, weights = (np.bincount(partition.members, column, len(partition.groups)) for column in ratio)
        return sums, weights

    def by_unit(self, key: str, rows: NDArray[np.intp] | None = None) -> Ratio | None:
        """For each speaker, or with no labels each utterance, that has any of those rows."""
        chosen = slice(None) if rows is None else rows
        tallies = {name: column[chosen] for name, column in self.tallies.items()}
        if not self.protocol.is_ratio(key) or not (ratio := self.protocol.ratio(key, tallies)):
            return None
        _, units = np.unique(units_of(self.test_set)[chosen], return_inverse=True)
        return np.bincount(units, ratio[0]), np.bincount(units, ratio[1])

    def intervals(self, keys: Sequence[str], rows: NDArray[np.intp] | None = None) -> dict[str, Interval]:
        """95%, for those of the metrics that have enough units."""
        tests = {key: sign_flip(*units) for key in keys if (units := self.by_unit(key, rows))}
        return {key: test.interval for key, test in tests.items() if test}

    def of_utterance(self, row: int) -> Scores:
        return self.protocol.summarise(
            {key: column[row].item() for key, column in self.tallies.items()}, self.declarations
        )

    def overall(self) -> Summary:
        [scores] = self.by_group(Partition.whole(len(self.test_set)))
        labelled = self.test_set.has_speakers
        units = self._totals(SPEAKERS.partition(self.test_set)) if labelled else self.tallies
        across = self.protocol.across_speakers(units, self.declarations, labelled)
        return Summary(scores | across.scores, across.unavailable)

    def by_group(self, partition: Partition) -> list[Scores]:
        return (
            self._summarise_rows(self._totals(partition)) if self.tallies else [{} for _ in partition.groups]
        )

    def by_utterance(self) -> list[Scores]:
        rows = np.arange(len(self.test_set))
        return self.by_group(Partition([()] * len(rows), rows))

    def _totals(self, partition: Partition) -> Tallies:
        return {
            key: np.bincount(partition.members, column, len(partition.groups)).astype(
                np.float64 if column.dtype.kind == "f" else np.int64
            )
            for key, column in self.tallies.items()
        }

    def _summarise_rows(self, totals: Tallies) -> list[Scores]:
        rows = zip(*(column.tolist() for column in totals.values()), strict=True)
        return [
            self.protocol.summarise(dict(zip(totals, row, strict=True)), self.declarations) for row in rows
        ]


SPEAKERS = Grouping(("speaker",))


def units_of(test_set: TestSet) -> NDArray[np.intp]:
    return SPEAKERS.partition(test_set).members if test_set.has_speakers else np.arange(len(test_set))


def pack_tallies(tallies: Tallies) -> bytes:
    packed = BytesIO()
    np.savez_compressed(packed, allow_pickle=False, **tallies)
    return packed.getvalue()


def unpack_tallies(parts: Sequence[bytes]) -> Tallies:
    """Joins the packed tallies of consecutive runs of utterances."""
    loaded = [dict(np.load(BytesIO(part))) for part in parts]
    return {key: np.concatenate([part[key] for part in loaded]) for key in loaded[0]}
