"""The clips of a manifest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baselines.blocks.clock import FRAME_RATE, RATE
from evaluator.checkpoints.inputs import read_inputs
from evaluator.messages import Refusal, quote
from evaluator.readers.manifest import read_test_set
from evaluator.testset import PRIVATE, TestSet, Utterance

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Clip:
    row: Utterance
    source: TestSet

    def path(self, field: str) -> Path:
        return self.source.folder / str(self.row[field])

    def read(self, *fields: str) -> Arrays:
        """As a bundle gets them: `video` as grey mouths, and any other field as sound at 16 kHz."""
        arrays = read_inputs(self.source, self.row, fields)
        for field in fields:
            if field != "video" and not np.isfinite(arrays[field]).all():
                raise self.fault(f"{quote(self.row[field])} holds NaN or infinite samples.")
        return arrays

    def require_in_step(self, arrays: Arrays, sound: str, most_seconds: float) -> None:
        heard, seen = len(arrays[sound]) / RATE, len(arrays["video"]) / FRAME_RATE
        if abs(heard - seen) > most_seconds:
            raise self.fault(f"its video lasts {seen:.2f} s, and its {sound} {heard:.2f} s. Cut them alike.")

    def require_frames(self, frames: int, fewest: int) -> None:
        if frames < fewest:
            raise self.fault(f"there are under {fewest} frames to learn from. Take it out.")

    def fault(self, fault: str) -> Refusal:
        return Refusal("bad_clip", "In the clip %(id)s, %(fault)s", id=quote(self.row["id"]), fault=fault)


def read_clips(location: Path, fields: Sequence[str], splits: Sequence[str] = ()) -> list[Clip]:
    """`splits` choose from a track's test set, whose secret references nobody should learn by accident."""
    source = read_test_set(location, fields)
    found = sorted(set(source.splits))
    if len(found) > 1 or PRIVATE in found:
        source = source.only(*splits)
    if not source.utterances:
        template = (
            "%(path)s is a test set, with the splits: %(found)s. A model that learns its references cannot "
            "be scored on them, and can give them away. Name those that it may learn with --split."
        )
        raise Refusal("hidden_splits", template, path=str(location), found=", ".join(found))
    return [Clip(row, source) for row in source.utterances]


def random_stretch(frames: int, length: int, random: np.random.Generator) -> slice:
    """Of that length, within so many frames. Fewer are taken whole."""
    start = random.integers(max(frames - length, 0) + 1)
    return slice(start, start + length)
