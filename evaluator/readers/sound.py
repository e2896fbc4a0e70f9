"""Decodes sound files, and the test set's own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import cast

import numpy as np
import soundfile
from numpy.typing import NDArray

from evaluator.messages import SetupFault, gettext_noop, quote
from evaluator.testset import TestSet, Utterance

Signal = NDArray[np.float64]


@dataclass(frozen=True)
class Shape:
    rate: int
    frames: int
    channels: int = 1

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


def shape_of(source: Path | bytes) -> Shape:
    """Raises `soundfile.SoundFileError`, as does `decode`."""
    with soundfile.SoundFile(BytesIO(source) if isinstance(source, bytes) else source) as file:
        return _shape(file)


def decode(data: bytes, check: Callable[[Shape], object] = id) -> tuple[Signal, int]:
    """A column for each channel, and the rate. `check` sees the header before any sample is read."""
    with soundfile.SoundFile(BytesIO(data)) as file:
        check(_shape(file))
        if file.subtype == "PCM_16":
            # The same values, but NumPy converts them three times faster than libsndfile.
            return file.read(dtype="int16", always_2d=True) * (1 / 2**15), file.samplerate
        return file.read(dtype="float64", always_2d=True), file.samplerate


def _shape(file: soundfile.SoundFile) -> Shape:
    return Shape(file.samplerate, file.frames, file.channels)


def silence(shape: Shape) -> bytes:
    soundfile.write(flac := BytesIO(), np.zeros(shape.frames, np.int16), shape.rate, format="FLAC")
    return flac.getvalue()


def resample(signal: Signal, rate: int, new_rate: int) -> Signal:
    if rate == new_rate:
        return signal
    import soxr

    return np.asarray(soxr.resample(signal, rate, new_rate, quality="VHQ"))


@contextmanager
def reading_reference(utterance: Utterance, field: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, soundfile.SoundFileError):
        template = gettext_noop(
            "The test set's %(field)s of %(id)s, %(path)s, is missing, empty or not readable audio. "
            "Correct the manifest or the file."
        )
        values = {"field": field, "id": quote(utterance["id"]), "path": quote(utterance[field])}
        raise SetupFault("bad_reference", template, **values) from None


def reference_shape(test_set: TestSet, utterance: Utterance, field: str) -> Shape:
    with reading_reference(utterance, field):
        if (shape := shape_of(test_set.folder / utterance[field])).frames == 0:
            raise ValueError
    return shape


def expected_shapes(test_set: TestSet) -> list[Shape | None]:
    """The rate and length that each output must have, where the test set says."""

    def expected(utterance: Utterance) -> Shape | None:
        field = next((field for field in ("mixture", "target") if field in utterance), None)
        return reference_shape(test_set, utterance, field) if field else None

    if "shapes" not in test_set.notes:
        test_set.notes["shapes"] = list(map(expected, test_set.utterances))
    return cast(list[Shape | None], test_set.notes["shapes"])


def unlike_pair(utterance: Utterance) -> SetupFault:
    template = gettext_noop("The mixture and the target of %(id)s differ in rate or length. Make them equal.")
    return SetupFault("bad_reference", template, id=quote(utterance["id"]))


def check_reference_audio(test_set: TestSet) -> None:
    for utterance in test_set.utterances:
        shapes = [reference_shape(test_set, utterance, f) for f in ("mixture", "target") if f in utterance]
        if len({(shape.rate, shape.frames) for shape in shapes}) > 1:
            raise unlike_pair(utterance)
    for utterance in {u["enrollment"]: u for u in test_set.utterances if "enrollment" in u}.values():
        reference_shape(test_set, utterance, "enrollment")
