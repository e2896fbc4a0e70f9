"""Frames that were saved by NumPy or PyTorch, in any of the usual layouts."""

import pickle
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from evaluator.messages import SetupFault, gettext_noop, quote, quote_first
from evaluator.readers.video.faults import fault, require_square, unreadable
from evaluator.readers.video.pixels import Frames

if TYPE_CHECKING:
    import torch

ARRAY_SUFFIXES = (".npy", ".npz", ".pt")
FRAMES_KEY = "data"
FRAMES_AT_ONCE = 64


def array_frames(path: Path) -> Iterator[Frames]:
    stored = stored_array(path)
    if stored.size == 0:
        return
    frames = _channels_last(stored, path)
    gain = _gain(frames, path)
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        pixels = frames[start : start + FRAMES_AT_ONCE]
        if pixels.dtype != np.uint8:
            pixels = np.rint(pixels * np.float32(gain)).clip(0, 255).astype(np.uint8)
        yield from pixels


def stored_array(path: Path) -> NDArray[Any]:
    if path.suffix.lower() == ".pt":
        tensor = stored_tensor(path)
        # NumPy has no bfloat16.
        return (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return np.asarray(stored)
        with stored:
            return np.asarray(stored[_frames_key(stored.files, path)])
    except SetupFault:
        raise
    except Exception:  # NumPy parses a header as Python, and lets the parser's errors through.
        raise unreadable(path) from None


def stored_tensor(path: Path) -> "torch.Tensor":
    import torch

    not_tensors = gettext_noop(
        "The video %(path)s holds something other than tensors, which is not safe to load. "
        "Save the frames with torch.save(torch.as_tensor(frames), path)."
    )
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        raise fault(not_tensors, path) from None
    except Exception:  # Damage surfaces as whatever the unpickler trips over.
        raise unreadable(path) from None
    if isinstance(stored, Mapping):
        stored = stored[_frames_key([key for key in stored if torch.is_tensor(stored[key])], path)]
    if not isinstance(stored, torch.Tensor):
        raise fault(not_tensors, path)
    return stored.detach()


def _frames_key(keys: list[Any], path: Path) -> Any:
    if FRAMES_KEY in keys:
        return FRAMES_KEY
    if len(keys) == 1:
        return keys[0]
    template = gettext_noop(
        'The video %(path)s holds %(count)s arrays (%(keys)s). Save the frames alone, or under "data".'
    )
    raise fault(template, path, count=len(keys), keys=quote_first(map(str, keys)))


def _channels_last(stored: NDArray[Any], path: Path) -> NDArray[Any]:
    """A view of shape [frames, side, side, 1 or 3]."""
    shape = [size for size in stored.shape if size != 1]
    frames = stored.reshape(shape)
    # An axis of 3 beside the picture's is colour or time. In a clip of one frame, time is a unit axis.
    is_one_frame = stored.ndim > 3 and stored.shape[0] == 1 and stored.shape[-3] == 3
    match shape:
        case [height, width] if stored.ndim > 2:
            frames = frames[None, :, :, None]
        case [height, width, 3] if stored.ndim > 3:
            frames = frames[None]
        case [3, height, width] if is_one_frame:
            frames = np.moveaxis(frames, 0, -1)[None]
        case [_, height, width] if width > 4:
            frames = frames[..., None]
        case [_, height, width, 3] if height > 4:
            pass
        case [_, 3, height, width] if width > 4:
            frames = np.moveaxis(frames, 1, -1)
        case _:
            template = gettext_noop(
                "The video %(path)s has the shape %(shape)s. Save it as frames × height × width, "
                "with any RGB axis just before or after the height and width."
            )
            raise fault(template, path, shape=" × ".join(map(str, stored.shape)) or "()")
    require_square(height, width, path)
    return frames


def _gain(frames: NDArray[Any], path: Path) -> int:
    """What brings the values to 0..255."""
    if frames.dtype == np.uint8:
        return 1
    if frames.dtype.kind not in "fiu":
        template = gettext_noop("The video %(path)s holds values of type %(type)s. Save it as uint8.")
        raise fault(template, path, type=quote(str(frames.dtype)))
    lowest, highest = float(frames.min()), float(frames.max())
    values = {"lowest": f"{lowest:.4g}", "highest": f"{highest:.4g}"}
    if lowest < 0:
        template = gettext_noop(
            "The video %(path)s has values from %(lowest)s to %(highest)s, so it seems normalised. "
            "Save the pixels as they were before, from 0 to 255: each model normalises in its own way."
        )
        raise fault(template, path, **values)
    if not highest < 255.5:
        template = gettext_noop(
            "The video %(path)s has values from %(lowest)s to %(highest)s. Save pixels from 0 to 255."
        )
        raise fault(template, path, **values)
    # Resizing floats can overshoot 1 a little, and no picture in 0..255 is that dark throughout.
    return 255 if frames.dtype.kind == "f" and highest < 1.5 else 1
