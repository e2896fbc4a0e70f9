"""Reads mouth crops as models take them, and copies a video without its sound."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from evaluator.messages import gettext_noop
from evaluator.readers.video.arrays import ARRAY_SUFFIXES, array_frames, stored_array, stored_tensor
from evaluator.readers.video.containers import FRAME_RATE, at_frame_rate, remux, timed_frames
from evaluator.readers.video.faults import fault, needing_packages, unreadable
from evaluator.readers.video.pixels import MOUTH_SIZE, Frames, as_mouth

__all__ = [
    "ARRAY_SUFFIXES",
    "FRAME_RATE",
    "MOUTH_SIZE",
    "Frames",
    "read_mouths",
    "stream_frames",
    "video_digest",
    "write_without_sound",
]


def read_mouths(path: Path) -> Frames:
    """Grey frames of shape [frames, 96, 96], at 25 a second. Arrays have no clock and are taken to be so."""
    return np.stack(list(stream_frames(path, partial(as_mouth, path))))


def stream_frames(path: Path, convert: Callable[[Frames], Frames]) -> Iterator[Frames]:
    """25 a second, decoded as they are taken. `convert` gets each as [height, width, RGB or grey]."""
    with needing_packages(path):
        if path.suffix.lower() in ARRAY_SUFFIXES:
            frames: Iterator[Frames] = map(convert, array_frames(path))
        else:
            frames = at_frame_rate(timed_frames(path, convert), path)
        if (first := next(frames, None)) is None:
            raise fault(gettext_noop("The video %(path)s has no frames. Replace the file."), path)
        yield first
        yield from frames


def video_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        raise unreadable(path) from None


def write_without_sound(path: Path, target: IO[bytes]) -> None:
    """Copies the frames as they are stored, and nothing else. `target` must be seekable."""
    with needing_packages(path):
        match path.suffix.lower():
            case ".npy":
                np.save(target, stored_array(path))
            case ".npz":
                np.savez_compressed(target, data=stored_array(path))
            case ".pt":
                import torch

                # A view is saved with the whole of its storage, unless it is cloned.
                torch.save(stored_tensor(path).clone(memory_format=torch.contiguous_format), target)
            case _:
                remux(path, target)
