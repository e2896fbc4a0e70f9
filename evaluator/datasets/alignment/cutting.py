"""Cuts a place out of a recording: its sound, and pictures that start at the same instant."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer, OutputContainer
from av.filter import Graph
from av.video.frame import PictureType

from evaluator.datasets.alignment.correlation import RATE
from evaluator.datasets.alignment.matching import Place
from evaluator.datasets.alignment.media import Samples, bad_file, opened, origin, picture_of
from evaluator.datasets.alignment.recordings import Recording
from evaluator.datasets.writing import whole_file
from evaluator.readers.video import FRAME_RATE, MOUTH_SIZE

TICK = Fraction(1, FRAME_RATE)
# Some formats seek to any frame, and what decodes first is the key frame after it.
SECONDS_SOUGHT_EARLY = (0, 2, 16)
# An MPEG program stream stamps only some frames, so the first times after a seek are guesses.
MPEG_SETTLING_SECONDS = 2
UPRIGHT = {90: ["transpose=cclock"], 180: ["hflip", "vflip"], 270: ["transpose=clock"]}


class Look(NamedTuple):
    """FFmpeg's filters, and x264's settings."""

    filters: list[str]
    quality: int
    preset: str = "veryfast"


# H.264 needs even sides.
FACE = Look(["crop=trunc(iw/2)*2:trunc(ih/2)*2:0:0"], quality=18)
PREVIEW = Look(["scale=-2:min(480,trunc(ih/2)*2)"], quality=23, preset="ultrafast")


class Crop(NamedTuple):
    """In pixels of the upright picture, from its top left corner."""

    left: int
    top: int
    side: int

    @property
    def look(self) -> Look:
        square = f"crop={self.side}:{self.side}:{self.left}:{self.top}:exact=1"
        return Look([square, f"scale={MOUTH_SIZE}:{MOUTH_SIZE}"], quality=10)


def upright_size(path: Path) -> tuple[int, int]:
    frame = next(frames_from(path, 0))
    return (frame.height, frame.width) if frame.rotation % 180 == 90 else (frame.width, frame.height)


def write_pictures(
    recording: Recording, place: Place, looks: Mapping[Path, Look], sound: Samples | None = None
) -> None:
    """Decodes once for all the looks."""
    frames = frames_from(recording.path, place.start / RATE)
    first = next(frames)
    with ExitStack() as stack:
        encoders = []
        for target, look in looks.items():
            partial = stack.enter_context(whole_file(target))
            output = stack.enter_context(
                av.open(str(partial.absolute()), "w", options={"movflags": "+faststart"})
            )
            encoders.append(_Encoder(output, first, look, sound))
        ticks = max(round(place.length * FRAME_RATE / RATE), 1)
        for tick, frame in zip(range(ticks), chain([first], frames), strict=False):
            for encoder in encoders:
                encoder.add(frame, tick)
        for encoder in encoders:
            encoder.finish()


def frames_from(path: Path, start: float) -> Iterator[av.VideoFrame]:
    """Without end: for each tick of our clock, the frame that is on screen halfway to the next."""
    for early in (*(seconds for seconds in SECONDS_SOUGHT_EARLY if seconds < start), None):
        with opened(path) as container:
            timed = _timed_frames(container, None if early is None else start - early)
            seconds, shown = next(timed, (0.0, None))
            if shown is None or (seconds > start and early is not None):
                continue
            middle = start + TICK / 2
            for seconds, frame in timed:
                # The margin keeps rounding from choosing differently at each tie.
                while middle < seconds - 1e-6:
                    yield shown
                    middle += TICK
                shown = frame
            while True:
                yield shown
    raise bad_file(path, "has a picture that cannot be decoded")


def _timed_frames(container: InputContainer, sought: float | None) -> Iterator[tuple[float, av.VideoFrame]]:
    if (stream := picture_of(container)) is None or not stream.time_base:
        return
    kind, stamp = container.format.name, None
    if sought is not None:
        sought -= MPEG_SETTLING_SECONDS if kind == "mpeg" else 0
        container.seek(int((max(sought, 0) + origin(container)) / stream.time_base), stream=stream)
    step = round(1 / (stream.time_base * (stream.guessed_rate or FRAME_RATE)))
    for frame in container.decode(stream):
        # AVI stores only the order of decoding, which B-frames put ahead of the order on screen.
        if kind != "avi":
            stamp = frame.pts
        elif frame.dts is not None:
            stamp = frame.dts - step * stream.codec_context.reorder_depth
        else:
            stamp = 0 if stamp is None else stamp + step
        if stamp is not None:
            yield float(stamp * stream.time_base) - origin(container), frame


class _Encoder:
    def __init__(
        self, output: OutputContainer, first: av.VideoFrame, look: Look, sound: Samples | None
    ) -> None:
        self._output, self._sound = output, sound
        self._graph = graph = Graph()
        filters = [*UPRIGHT.get(first.rotation % 360, []), *look.filters, "format=yuv420p"]
        graph.link_nodes(
            graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=TICK),
            *(
                graph.add(name, arguments or None)
                for name, _, arguments in (f.partition("=") for f in filters)
            ),
            graph.add("buffersink"),
        ).configure()
        options = {"crf": str(look.quality), "preset": look.preset, "threads": "1"}
        self._stream = output.add_stream("libx264", FRAME_RATE, options)
        self._voice = None if sound is None else output.add_stream("aac", RATE, layout="mono")

    def add(self, source: av.VideoFrame, tick: int) -> None:
        self._graph.vpush(source)
        frame = self._graph.vpull()
        if tick == 0:
            codec = self._stream.codec_context
            codec.width, codec.height = frame.width, frame.height
            codec.colorspace, codec.color_range = frame.colorspace, frame.color_range
        frame.pts, frame.time_base, frame.pict_type = tick, TICK, PictureType.NONE
        self._output.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._output.mux(self._stream.encode())
        if self._voice and self._sound is not None:
            frame = av.AudioFrame.from_ndarray(self._sound[None], "s16", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            self._output.mux([*self._voice.encode(frame), *self._voice.encode()])
