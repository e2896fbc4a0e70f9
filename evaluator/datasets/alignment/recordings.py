"""The long recordings: which belong to a speaker, and their sound, decoded once into the work folder."""

import re
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np

from evaluator.datasets.alignment.correlation import RATE, Correlator, filterbanks
from evaluator.datasets.alignment.media import Samples, bad_file, filmed_seconds, sound_of
from evaluator.datasets.writing import whole_file
from evaluator.messages import Refusal, quote

BYTES_A_SAMPLE = 2
VIDEO_SUFFIXES = "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv"
AUDIO_SUFFIXES = "aac aif aiff amr flac m4a mp3 ogg opus wav wma"
SUFFIXES = frozenset(f".{suffix}" for suffix in f"{VIDEO_SUFFIXES} {AUDIO_SUFFIXES}".split())


@dataclass(frozen=True)
class Recording:
    root: Path
    name: str
    size: int
    cache: Path

    @property
    def path(self) -> Path:
        return self.root / self.name

    def decode(self) -> None:
        if self._cached("npz").exists():
            return
        filmed = filmed_seconds(self.path)
        with whole_file(self._cached("pcm")) as partial, partial.open("wb") as file:
            file.writelines(piece.tobytes() for piece in sound_of(self.path))
            if not file.tell():
                raise bad_file(self.path, "has no sound")
        samples = np.memmap(self._cached("pcm"), np.int16, "r")
        with whole_file(self._cached("npz")) as partial:
            np.savez(partial, features=filterbanks(samples), filmed=np.array(filmed or ()))

    @cached_property
    def heard(self) -> range:
        """The samples that have sound."""
        self.decode()
        return range(self._cached("pcm").stat().st_size // BYTES_A_SAMPLE)

    @cached_property
    def correlator(self) -> Correlator:
        return Correlator(self._stored("features"))

    @cached_property
    def filmed(self) -> range | None:
        """The samples that have a picture."""
        seconds = self._stored("filmed")
        return range(*(round(edge * RATE) for edge in seconds)) if len(seconds) else None

    def excerpt(self, start: int, length: int) -> Samples:
        """Silent where it reaches past an end."""
        before = max(-start, 0)
        wanted = self.heard[start + before : start + length]
        there = np.fromfile(self._cached("pcm"), np.int16, len(wanted), offset=wanted.start * BYTES_A_SAMPLE)
        return np.pad(there, (before, length - before - len(there)))

    def _stored(self, key: str) -> np.ndarray:
        self.decode()
        with np.load(self._cached("npz")) as stored:
            return np.asarray(stored[key])

    def _cached(self, suffix: str) -> Path:
        return self.cache / f"{sha256(f'{self.name!a} {self.size}'.encode()).hexdigest()[:24]}.{suffix}"


def list_recordings(root: Path, speaker: str) -> list[Path]:
    """In the order of their names, with 2 before 10."""
    folders = [path for path in root.iterdir() if path.is_dir()]
    named = [path for path in folders if path.name == speaker]
    named = named or [path for path in folders if _natural(path.name) == _natural(speaker)]
    found = [
        path
        for folder in named
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        template = (
            "Speaker %(speaker)s has no video or audio file in %(folder)s. "
            "Put the recordings there, or choose the other speakers with --speakers."
        )
        raise Refusal("no_recordings", template, speaker=quote(speaker), folder=str(root / speaker))
    return sorted(found, key=lambda path: _natural(str(path)))


def _natural(name: str) -> list[str | int]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name.casefold()))]
