"""Reads mouth crops as models take them, and copies a video without its sound."""

import hashlib
import pickle
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from evaluator.messages import SetupFault, gettext_noop, printable, quote, quote_first

if TYPE_CHECKING:
    import av
    import torch

FRAME_RATE = 25
MOUTH_SIZE = 96

ARRAY_SUFFIXES = (".npy", ".npz", ".pt")
FRAMES_KEY = "data"
LONGEST_SECONDS = 3600
FRAMES_AT_ONCE = 64
BT601 = np.array([0.299, 0.587, 0.114], np.float32)
# FFmpeg names these containers otherwise than their suffixes, or, for .m4v, means a raw stream by it.
MUXERS = {"mkv": "matroska", "m4v": "mp4", "mpg": "mpeg", "ts": "mpegts", "wmv": "asf", "ogv": "ogg"}

Frames = NDArray[np.uint8]


def read_mouths(path: Path) -> Frames:
    """Grey frames of shape [frames, 96, 96], at 25 a second. Arrays have no clock and are taken to be so."""
    return np.stack(list(stream_frames(path, partial(_mouth, path))))


def stream_frames(path: Path, convert: Callable[[Frames], Frames]) -> Iterator[Frames]:
    """25 a second, decoded as they are taken. `convert` gets each as [height, width, RGB or grey]."""
    with _reading(path):
        if path.suffix.lower() in ARRAY_SUFFIXES:
            frames: Iterator[Frames] = map(convert, _array_frames(path))
        else:
            frames = _at_frame_rate(_timed_frames(path, convert), path)
        if (first := next(frames, None)) is None:
            raise _fault(gettext_noop("The video %(path)s has no frames. Replace the file."), path)
        yield first
        yield from frames


def video_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        raise _unreadable(path) from None


def write_without_sound(path: Path, target: IO[bytes]) -> None:
    """Copies the frames as they are stored, and nothing else. `target` must be seekable."""
    with _reading(path):
        match path.suffix.lower():
            case ".npy":
                np.save(target, _stored_array(path))
            case ".npz":
                np.savez_compressed(target, data=_stored_array(path))
            case ".pt":
                import torch

                # A view is saved with the whole of its storage, unless it is cloned.
                torch.save(_stored_tensor(path).clone(memory_format=torch.contiguous_format), target)
            case _:
                _remux(path, target)


def _fault(template: str, path: Path, **values: str | int) -> SetupFault:
    return SetupFault("bad_video", template, path=f'"{printable(str(path))}"', **values)


def _unreadable(path: Path) -> SetupFault:
    template = gettext_noop(
        "The video %(path)s is missing, damaged or not a video. Correct the manifest or the file."
    )
    return _fault(template, path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        template = gettext_noop(
            "Reading the video %(path)s needs the package %(package)s. "
            "Install it with: pip install 'avboard[models]'"
        )
        raise _fault(template, path, package=(error.name or "av").partition(".")[0]) from None


@contextmanager
def _container(path: Path) -> Iterator["av.container.InputContainer"]:
    import av

    try:
        # An absolute path, or FFmpeg would take a name with a colon for an address.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            yield container
    except av.FFmpegError:
        raise _unreadable(path) from None


def _video_stream(container: "av.container.InputContainer", path: Path) -> "av.VideoStream":
    from av.stream import Disposition

    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            if not stream.codec_context:
                raise _unreadable(path)
            return stream
    raise _fault(gettext_noop("The file %(path)s holds no video. Correct the manifest or the file."), path)


def _remux(path: Path, target: IO[bytes]) -> None:
    import av

    kind = path.suffix.lower().removeprefix(".")
    with _container(path) as source:
        stream = _video_stream(source, path)
        if (muxer := MUXERS.get(kind, kind)) not in av.formats_available:
            template = gettext_noop("The video %(path)s has a suffix of no known format. Convert it to .mp4.")
            raise _fault(template, path)
        with av.open(target, "w", format=muxer, options={"fflags": "+bitexact"}) as output:
            copy = output.add_stream_from_template(stream, opaque=True)
            for packet in source.demux(stream):
                if packet.size:
                    packet.stream = copy
                    output.mux(packet)


def _mouth(path: Path, frame: Frames) -> Frames:
    _require_square(frame.shape[0], frame.shape[1], path)
    return _resized(_grey(frame))


def _timed_frames(
    path: Path, convert: Callable[[Frames], Frames]
) -> Iterator[tuple[Frames, Fraction, Fraction]]:
    """Each frame, with the seconds at which it starts and ends."""
    from av.video.reformatter import VideoReformatter

    with _container(path) as container:
        stream = _video_stream(container, path)
        period = 1 / Fraction(stream.guessed_rate or stream.average_rate or FRAME_RATE)
        # A frame's own converter would be set up anew for each frame, which costs more than decoding.
        converter = VideoReformatter()
        end = Fraction(0)
        for frame in container.decode(stream):
            start = end if frame.pts is None or frame.time_base is None else frame.pts * frame.time_base
            end = start + period
            # By way of RGB, and not the luma plane, to equal the same frames saved as an array.
            colour = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
            yield convert(np.asarray(colour, np.uint8)), start, end


def _at_frame_rate(timed: Iterable[tuple[Frames, Fraction, Fraction]], path: Path) -> Iterator[Frames]:
    """For each tick of our clock, the frame that is on screen halfway to the next."""
    ticks = 0
    shown = origin = None

    def hold_until(seconds: Fraction) -> Iterator[Frames]:
        nonlocal ticks
        if seconds > LONGEST_SECONDS:
            template = gettext_noop("The video %(path)s lasts over %(seconds)s s. Cut it to its utterance.")
            raise _fault(template, path, seconds=LONGEST_SECONDS)
        while shown is not None and Fraction(2 * ticks + 1, 2 * FRAME_RATE) <= seconds:
            ticks += 1
            yield shown

    length = Fraction(0)
    for frame, start, end in timed:
        origin = start if origin is None else origin
        yield from hold_until(start - origin)
        shown, length = frame, end - origin
    yield from hold_until(max(length, Fraction(1, FRAME_RATE)))


def _array_frames(path: Path) -> Iterator[Frames]:
    stored = _stored_array(path)
    if stored.size == 0:
        return
    frames = _channels_last(stored, path)
    gain = _gain(frames, path)
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        pixels = frames[start : start + FRAMES_AT_ONCE]
        if pixels.dtype != np.uint8:
            pixels = np.rint(pixels * np.float32(gain)).clip(0, 255).astype(np.uint8)
        yield from pixels


def _stored_array(path: Path) -> NDArray[Any]:
    if path.suffix.lower() == ".pt":
        tensor = _stored_tensor(path)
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
        raise _unreadable(path) from None


def _stored_tensor(path: Path) -> "torch.Tensor":
    import torch

    not_tensors = gettext_noop(
        "The video %(path)s holds something other than tensors, which is not safe to load. "
        "Save the frames with torch.save(torch.as_tensor(frames), path)."
    )
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        raise _fault(not_tensors, path) from None
    except Exception:  # Damage surfaces as whatever the unpickler trips over.
        raise _unreadable(path) from None
    if isinstance(stored, Mapping):
        stored = stored[_frames_key([key for key in stored if torch.is_tensor(stored[key])], path)]
    if not isinstance(stored, torch.Tensor):
        raise _fault(not_tensors, path)
    return stored.detach()


def _frames_key(keys: list[Any], path: Path) -> Any:
    if FRAMES_KEY in keys:
        return FRAMES_KEY
    if len(keys) == 1:
        return keys[0]
    template = gettext_noop(
        'The video %(path)s holds %(count)s arrays (%(keys)s). Save the frames alone, or under "data".'
    )
    raise _fault(template, path, count=len(keys), keys=quote_first(map(str, keys)))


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
            raise _fault(template, path, shape=" × ".join(map(str, stored.shape)) or "()")
    _require_square(height, width, path)
    return frames


def _require_square(height: int, width: int, path: Path) -> None:
    if height != width:
        template = gettext_noop(
            "The video %(path)s has frames of %(width)s × %(height)s, so it is not a square mouth crop. "
            'Crop the mouth to 96 × 96. A whole face belongs under "face" in the manifest.'
        )
        raise _fault(template, path, width=width, height=height)


def _gain(frames: NDArray[Any], path: Path) -> int:
    """What brings the values to 0..255."""
    if frames.dtype == np.uint8:
        return 1
    if frames.dtype.kind not in "fiu":
        template = gettext_noop("The video %(path)s holds values of type %(type)s. Save it as uint8.")
        raise _fault(template, path, type=quote(str(frames.dtype)))
    lowest, highest = float(frames.min()), float(frames.max())
    values = {"lowest": f"{lowest:.4g}", "highest": f"{highest:.4g}"}
    if lowest < 0:
        template = gettext_noop(
            "The video %(path)s has values from %(lowest)s to %(highest)s, so it seems normalised. "
            "Save the pixels as they were before, from 0 to 255: each model normalises in its own way."
        )
        raise _fault(template, path, **values)
    if not highest < 255.5:
        template = gettext_noop(
            "The video %(path)s has values from %(lowest)s to %(highest)s. Save pixels from 0 to 255."
        )
        raise _fault(template, path, **values)
    # Resizing floats can overshoot 1 a little, and no picture in 0..255 is that dark throughout.
    return 255 if frames.dtype.kind == "f" and highest < 1.5 else 1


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
