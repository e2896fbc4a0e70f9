"""Video files that FFmpeg reads, at 25 frames a second."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from evaluator.messages import gettext_noop
from evaluator.readers.video.faults import fault, unreadable
from evaluator.readers.video.pixels import Frames

if TYPE_CHECKING:
    import av

FRAME_RATE = 25
LONGEST_SECONDS = 3600
# FFmpeg names these containers otherwise than their suffixes, or, for .m4v, means a raw stream by it.
MUXERS = {"mkv": "matroska", "m4v": "mp4", "mpg": "mpeg", "ts": "mpegts", "wmv": "asf", "ogv": "ogg"}


def timed_frames(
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


def at_frame_rate(timed: Iterable[tuple[Frames, Fraction, Fraction]], path: Path) -> Iterator[Frames]:
    """For each tick of our clock, the frame that is on screen halfway to the next."""
    ticks = 0
    shown = origin = None

    def hold_until(seconds: Fraction) -> Iterator[Frames]:
        nonlocal ticks
        if seconds > LONGEST_SECONDS:
            template = gettext_noop("The video %(path)s lasts over %(seconds)s s. Cut it to its utterance.")
            raise fault(template, path, seconds=LONGEST_SECONDS)
        while shown is not None and Fraction(2 * ticks + 1, 2 * FRAME_RATE) <= seconds:
            ticks += 1
            yield shown

    length = Fraction(0)
    for frame, start, end in timed:
        origin = start if origin is None else origin
        yield from hold_until(start - origin)
        shown, length = frame, end - origin
    yield from hold_until(max(length, Fraction(1, FRAME_RATE)))


def remux(path: Path, target: IO[bytes]) -> None:
    import av

    kind = path.suffix.lower().removeprefix(".")
    with _container(path) as source:
        stream = _video_stream(source, path)
        if (muxer := MUXERS.get(kind, kind)) not in av.formats_available:
            template = gettext_noop("The video %(path)s has a suffix of no known format. Convert it to .mp4.")
            raise fault(template, path)
        with av.open(target, "w", format=muxer, options={"fflags": "+bitexact"}) as output:
            copy = output.add_stream_from_template(stream, opaque=True)
            for packet in source.demux(stream):
                if packet.size:
                    packet.stream = copy
                    output.mux(packet)


@contextmanager
def _container(path: Path) -> Iterator["av.container.InputContainer"]:
    import av

    try:
        # An absolute path, or FFmpeg would take a name with a colon for an address.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            yield container
    except av.FFmpegError:
        raise unreadable(path) from None


def _video_stream(container: "av.container.InputContainer", path: Path) -> "av.VideoStream":
    from av.stream import Disposition

    for stream in container.streams.video:
        if not stream.disposition & Disposition.attached_pic:
            if not stream.codec_context:
                raise unreadable(path)
            return stream
    raise fault(gettext_noop("The file %(path)s holds no video. Correct the manifest or the file."), path)
