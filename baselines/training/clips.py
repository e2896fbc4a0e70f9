"""The clips of a manifest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from evaluator.checkpoints.inputs import read_inputs
from evaluator.readers.manifest import read_test_set
from evaluator.testset import TestSet, Utterance

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Clip:
    row: Utterance
    source: TestSet

    def path(self, field: str) -> Path:
        return self.source.folder / str(self.row[field])

    def read(self, *fields: str) -> Arrays:
        """As a bundle gets them: `video` as grey mouths, and any other field as sound at 16 kHz."""
        return read_inputs(self.source, self.row, fields)


def read_clips(location: Path, fields: Sequence[str]) -> list[Clip]:
    source = read_test_set(location, fields)
    return [Clip(row, source) for row in source.utterances]
