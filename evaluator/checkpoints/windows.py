"""Runs an extractor over a long recording in overlapping windows, and fades them into each other."""

from collections.abc import Callable

import numpy as np

from evaluator.checkpoints.inputs import RATE, SAMPLES_A_FRAME, Inputs, Samples


def windows_of(
    inputs: Inputs, window_seconds: float | None, overlap_seconds: float
) -> list[tuple[int, Inputs]]:
    """Each with its first sample. They are all of one size, unless the whole is shorter than one."""
    length = len(inputs["mixture"])
    if not window_seconds or length <= (window := _whole_frames(window_seconds)):
        return [(0, inputs)]
    overlap = min(_whole_frames(overlap_seconds), window // SAMPLES_A_FRAME // 2 * SAMPLES_A_FRAME)
    # The last window reaches back, so that a model never gets a stub.
    last = -((window - length) // SAMPLES_A_FRAME) * SAMPLES_A_FRAME
    starts = [*range(0, last, window - overlap), last]
    return [
        (start, {name: _cut(name, values, start, window) for name, values in inputs.items()})
        for start in starts
    ]


def in_windows(
    extract: Callable[[Inputs], Samples], inputs: Inputs, window_seconds: float | None, overlap_seconds: float
) -> Samples:
    if len(windows := windows_of(inputs, window_seconds, overlap_seconds)) == 1:
        return extract(inputs)
    places = np.arange(size := len(windows[0][1]["mixture"]))
    fade = np.minimum(1, (np.minimum(places, places[::-1]) + 0.5) / max(_whole_frames(overlap_seconds), 0.5))
    total, weights = np.zeros((2, windows[-1][0] + size))
    for start, window in windows:
        total[start : start + size] += fade * extract(window)
        weights[start : start + size] += fade
    return np.asarray((total / weights)[: len(inputs["mixture"])], np.float32)


def _whole_frames(seconds: float) -> int:
    return round(seconds * RATE / SAMPLES_A_FRAME) * SAMPLES_A_FRAME


def _cut(name: str, values: Samples, start: int, length: int) -> Samples:
    if name == "video":
        return values.take(
            np.arange(start, start + length, SAMPLES_A_FRAME) // SAMPLES_A_FRAME, axis=0, mode="clip"
        )
    piece = values[start : start + length]
    return piece if len(piece) == length else np.pad(piece, (0, length - len(piece)))
