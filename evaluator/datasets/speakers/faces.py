"""Cuts faces out of clips, and embeds them with an ArcFace model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evaluator.messages import Refusal, printable
from evaluator.readers.video import FRAME_RATE

if TYPE_CHECKING:
    import av

ARCFACE_SIDE = 112


@dataclass(frozen=True)
class Crop:
    """A square, by its side as a share of the frame's shorter one, and how far below the centre it lies."""

    side: float = 0.7
    lower: float = 0.0

    def of(self, frame: Image.Image, pixels: int) -> Image.Image:
        side = round(self.side * min(frame.size))
        left, top = (frame.width - side) // 2, round((frame.height - side) / 2 + self.lower * frame.height)
        square = frame.crop((left, top, left + side, top + side))
        return square.resize((pixels, pixels), Image.Resampling.BILINEAR)


def read_seconds(path: Path) -> float:
    return _measure(path)[1]


def read_faces(path: Path, crop: Crop, count: int, pixels: int) -> tuple[list[Image.Image], float]:
    """From the middles of so many equal parts of the clip, with its length in seconds."""
    from av.video.reformatter import VideoReformatter

    frames, seconds = _measure(path)
    wanted = {(2 * part + 1) * frames // (2 * count) for part in range(count)}
    # The converter that frames share hangs in a forked process if the parent ever used its threads.
    converter = VideoReformatter()
    faces = []
    with _video(path) as (container, stream):
        for number, frame in enumerate(container.decode(stream)):
            if number in wanted:
                colour = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                faces.append(crop.of(Image.fromarray(colour), pixels))
    if not faces:
        raise _unreadable(path)
    return faces, seconds


class FaceModel:
    """On one thread, so that forked processes can share it."""

    def __init__(self, path: Path, raw_pixels: bool | None = None) -> None:
        # Otherwise, importing onnxruntime starts a thread that reports its use to Microsoft.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            (self.input,) = self.session.get_inputs()
            (_,) = self.session.get_outputs()
            _, first, side, last = self.input.shape
            self.channels_last = last == 3 != first
            self.side = side if isinstance(side, int) else ARCFACE_SIDE
            self.raw_pixels = _scales_pixels_itself(path) if raw_pixels is None else raw_pixels
            self.embed([Image.new("RGB", (self.side, self.side))])
        except Exception as error:  # onnxruntime's errors have no base of their own.
            template = (
                "%(path)s is not an ONNX model that turns one RGB face into one embedding (%(reason)s). "
                "Give ArcFace's recognition model, not a detector."
            )
            raise Refusal("bad_face_model", template, path=str(path), reason=printable(str(error))) from None

    def embed(self, faces: list[Image.Image]) -> NDArray[np.float32]:
        """The mean over the faces. One at a time, since some models' batch size is fixed."""
        pixels = np.array(faces, np.float32)
        pixels = pixels if self.raw_pixels else pixels / 127.5 - 1
        pixels = pixels if self.channels_last else pixels.transpose(0, 3, 1, 2)
        outputs = [self.session.run(None, {self.input.name: face[None]})[0].ravel() for face in pixels]
        return np.asarray(np.mean(outputs, axis=0), np.float32)


def _scales_pixels_itself(path: Path) -> bool:
    """ArcFace models converted from MXNet subtract and scale before their first convolution."""
    import onnx

    kinds = (node.op_type for node in onnx.load(path, load_external_data=False).graph.node)
    first = set(takewhile(lambda kind: kind not in ("Conv", "Gemm", "MatMul"), kinds))
    return "Sub" in first and not first.isdisjoint(("Mul", "Div"))


def _measure(path: Path) -> tuple[int, float]:
    with _video(path) as (container, stream):
        if not (frames := sum(packet.size > 0 for packet in container.demux(stream))):
            raise _unreadable(path)
        return frames, float(frames / (stream.guessed_rate or FRAME_RATE))


@contextmanager
def _video(path: Path) -> Iterator[tuple["av.container.InputContainer", Any]]:
    import av

    try:
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            if not container.streams.video:
                raise _unreadable(path)
            container.streams.video[0].thread_count = 1
            yield container, container.streams.video[0]
    except av.FFmpegError:
        raise _unreadable(path) from None


def _unreadable(path: Path) -> Refusal:
    template = "%(path)s is missing, damaged or not a video. Replace it, or take it off its list."
    return Refusal("bad_video", template, path=printable(str(path)))
