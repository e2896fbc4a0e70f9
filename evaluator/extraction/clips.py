"""One utterance's output and references, each read when it is first needed."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from evaluator.metrics.snr import is_silent
from evaluator.readers.archives import Member
from evaluator.readers.audio import read_output
from evaluator.readers.sound import Shape, Signal, decode, reading_reference, resample, unlike_pair
from evaluator.testset import Utterance

Cached = TypeVar("Cached")

JUDGED_RATE = 16_000
# Raised whenever what is cached for a reference would come out otherwise.
CACHE_VERSION = 1


@dataclass
class Clip:
    folder: Path
    cache: Path
    utterance: Utterance
    expected: Shape | None
    # None stands for the unprocessed mixture.
    member: Member | None
    _files: dict[str, bytes] = field(default_factory=dict)

    @property
    def output(self) -> Signal:
        return self._output_and_rate[0]

    @property
    def rate(self) -> int:
        return self._output_and_rate[1]

    @cached_property
    def is_silent(self) -> bool:
        return is_silent(self.output)

    @cached_property
    def target(self) -> Signal:
        return self._aligned("target")

    @cached_property
    def mixture(self) -> Signal:
        return self._aligned("mixture")

    def reference(self, name: str) -> tuple[Signal, int]:
        return read_reference(self.utterance, name, lambda: self._file(name))

    def cached(self, purpose: str, references: tuple[str, ...], compute: Callable[[], Cached]) -> Cached:
        """What depends on those references alone is computed once, and kept under the hash of their files."""
        digest = hashlib.sha256(f"{CACHE_VERSION} {purpose}".encode())
        for name in references:
            digest.update(len(data := self._file(name)).to_bytes(8))
            digest.update(data)
        path = self.cache / digest.hexdigest()
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            return cast(Cached, pickle.loads(path.read_bytes()))
        _keep(path, value := compute())
        return value

    @cached_property
    def _output_and_rate(self) -> tuple[Signal, int]:
        if self.member is None:
            return self.reference("mixture")
        return read_output(self.member, self.expected)

    def _aligned(self, name: str) -> Signal:
        signal, rate = self.reference(name)
        if (len(signal), rate) != (len(self.output), self.rate):
            raise unlike_pair(self.utterance)
        return signal

    def _file(self, name: str) -> bytes:
        if name not in self._files:
            with reading_reference(self.utterance, name):
                self._files[name] = (self.folder / self.utterance[name]).read_bytes()
        return self._files[name]


def read_reference(utterance: Utterance, name: str, read: Callable[[], bytes]) -> tuple[Signal, int]:
    """Its first channel, and its rate."""
    with reading_reference(utterance, name):
        channels, rate = decode(read())
        if not len(channels) or not np.isfinite(channels[:, 0]).all():
            raise ValueError
    return np.ascontiguousarray(channels[:, 0]), rate


def as_judges_hear(signal: Signal, rate: int) -> NDArray[np.float32]:
    """At 16 kHz and at its own level, except that a peak above 1 is scaled down to 1."""
    signal = resample(signal / max(1.0, np.abs(signal).max()), rate, JUDGED_RATE)
    return (signal / max(1.0, np.abs(signal).max())).astype(np.float32)


def _keep(path: Path, value: object) -> None:
    partial = path.with_name(f".{uuid4().hex}")
    try:
        partial.write_bytes(pickle.dumps(value))
        partial.replace(path)
    except OSError:
        # A full disk only makes the next submission as slow as this one.
        partial.unlink(missing_ok=True)
