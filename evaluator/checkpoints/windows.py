"""Runs an extractor over a long recording in overlapping windows, and fades them into each other."""

from collections.abc import Callable

import numpy as np

from evaluator.checkpoints.inputs import RATE, SAMPLES_A_FRAME, Inputs, Samples


def in_windows(
    extract: Callable[[Inputs], Samples], inputs: Inputs, window_seconds: float | None, overlap_seconds: float
) -> Samples:
    length = len(inputs["mixture"])
    if not window_seconds or length <= (window := _whole_frames(window_seconds)):
        return extract(inputs)
    overlap = min(_whole_frames(overlap_seconds), window // SAMPLES_A_FRAME // 2 * SAMPLES_A_FRAME)
    # The last window reaches back, so that a model never gets a stub.
    last = -((window - length) // SAMPLES_A_FRAME) * SAMPLES_A_FRAME
    total, weights = np.zeros(length), np.zeros(length)
    for start in [*range(0, last, window - overlap), last]:
        piece = extract({name: _cut(name, values, start, window) for name, values in inputs.items()})
        places = np.arange(len(piece))
        fade = np.minimum(1, (np.minimum(places, places[::-1]) + 0.5) / max(overlap, 0.5))
        total[start : start + window] += fade * piece
        weights[start : start + window] += fade
    return (total / weights).astype(np.float32)


def _whole_frames(seconds: float) -> int:
    return round(seconds * RATE / SAMPLES_A_FRAME) * SAMPLES_A_FRAME


def _cut(name: str, values: Samples, start: int, length: int) -> Samples:
    step = SAMPLES_A_FRAME if name == "video" else 1
    return values[min(start // step, len(values) - 1) : (start + length) // step]
