"""Slides the voice's embeddings along the lips', and reads the offset from where they are nearest."""

from dataclasses import dataclass

import numpy as np

from evaluator.judges.interfaces import Floats

LARGEST_SHIFT = 15


@dataclass(frozen=True)
class Sync:
    # In frames. Positive where the sound comes before the picture.
    offset: int
    confidence: float
    distance: float


def find_sync(lips: Floats, voice: Floats) -> Sync | None:
    """Each has a row for each window. The longer is cut to the shorter. None if either is empty."""
    if not (windows := min(len(lips), len(voice))):
        return None
    padded = np.pad(voice[:windows], ((LARGEST_SHIFT, LARGEST_SHIFT), (0, 0)))
    distances = np.array(
        [
            np.linalg.norm(lips[:windows] - padded[start : start + windows], axis=1).mean(dtype=np.float64)
            for start in range(2 * LARGEST_SHIFT + 1)
        ]
    )
    least = float(distances.min())
    return Sync(LARGEST_SHIFT - int(distances.argmin()), float(np.median(distances)) - least, least)
