"""Opens recordings, and decodes their sound on the clock that their pictures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.stream import Disposition
from numpy.typing import NDArray

from evaluator.datasets.alignment.correlation import RATE
from evaluator.messages import Refusal, printable

Samples = NDArray[np.int16]

# `async` fills what a recorder dropped with silence, which keeps the rest in step with the picture.
RESAMPLING = f"{RATE}:async=1:min_hard_comp=0.01:first_pts=0"


def bad_file(path: Path, cause: str) -> Refusal:
    return Refusal("bad_recording", "%(path)s %(cause)s.", path=printable(str(path)), cause=cause)


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    try:
        # An absolute path, or FFmpeg would take a name with a colon for an address.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            yield container
    except av.FFmpegError as error:
        raise bad_file(path, f"is missing or cannot be decoded: {error.strerror}") from None


def origin(container: InputContainer) -> float:
    """What the file's own clock shows at our second 0."""
    return max(container.start_time or 0, 0) / av.time_base


def picture_of(container: InputContainer) -> av.VideoStream | None:
    return next((s for s in container.streams.video if not s.disposition & Disposition.attached_pic), None)


def filmed_seconds(path: Path) -> tuple[float, float] | None:
    """When the picture starts and ends, if there is one."""
    with opened(path) as container:
        if (stream := picture_of(container)) is None:
            return None
        stamps = [
            stamp for p in container.demux(stream) if (stamp := p.dts if p.pts is None else p.pts) is not None
        ]
        if not stamps or not stream.time_base or not stream.codec_context:
            raise bad_file(path, "has a picture that cannot be decoded")
        first, last = (
            float(stamp * stream.time_base) - origin(container) for stamp in (min(stamps), max(stamps))
        )
        return first, last + (last - first) / len(stamps)


def sound_of(path: Path) -> Iterator[Samples]:
    """Mono at 16 kHz, a piece at a time."""
    with opened(path) as container:
        if not container.streams.audio:
            raise bad_file(path, "has no sound")
        frames = container.decode(audio=0)
        if (first := next(frames, None)) is None:
            raise bad_file(path, "has no sound")
        graph = Graph()
        graph.link_nodes(
            graph.add_abuffer(
                format=first.format.name,
                sample_rate=first.rate,
                layout=first.layout.name,
                time_base=first.time_base,
            ),
            graph.add("asetpts", f"PTS-{origin(container)}/TB"),
            graph.add("aresample", RESAMPLING),
            graph.add("aformat", "sample_fmts=s16:channel_layouts=mono"),
            graph.add("asetnsamples", f"n={RATE}:p=0"),
            graph.add("abuffersink"),
        ).configure()
        for frame in chain([first], frames, [None]):
            graph.push(frame)
            yield from _drained(graph)


def _drained(graph: Graph) -> Iterator[Samples]:
    try:
        while isinstance(frame := graph.pull(), av.AudioFrame):
            yield np.asarray(frame.to_ndarray()[0], np.int16)
    except (BlockingIOError, EOFError):
        return
