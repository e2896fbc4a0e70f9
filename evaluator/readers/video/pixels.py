"""Makes a frame grey and 96 pixels square."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluator.readers.video.faults import require_square

MOUTH_SIZE = 96
BT601 = np.array([0.299, 0.587, 0.114], np.float32)

Frames = NDArray[np.uint8]


def as_mouth(path: Path, frame: Frames) -> Frames:
    require_square(frame.shape[0], frame.shape[1], path)
    return _resized(_grey(frame))


def _grey(pixels: Frames) -> Frames:
    """Drops the last axis, which is RGB or grey already."""
    if pixels.shape[-1] == 1:
        return np.ascontiguousarray(pixels[..., 0])
    # Not a matrix product, whose rounding would depend on the array's layout.
    red, green, blue = (pixels[..., channel] * weight for channel, weight in enumerate(BT601))
    return np.asarray(np.rint(red + green + blue), np.uint8, order="C")


def _resized(frame: Frames) -> Frames:
    if len(frame) == MOUTH_SIZE:
        return frame
    weights = _resizing_weights(len(frame))
    return np.asarray(np.rint(weights @ frame @ weights.T), np.uint8)


@cache
def _resizing_weights(side: int) -> NDArray[np.float32]:
    """Bilinear, and widened against aliasing when it shrinks, as in Pillow and torchvision."""
    step = side / MOUTH_SIZE
    centres = (np.arange(MOUTH_SIZE)[:, None] + 0.5) * step - 0.5
    weights = (1 - abs(np.arange(side) - centres) / max(step, 1)).clip(min=0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
