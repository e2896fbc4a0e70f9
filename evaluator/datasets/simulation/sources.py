"""Finds and checks the speech, noises and events that scenes are made of."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import soundfile

from evaluator.datasets.faults import Faults
from evaluator.datasets.inspecting import digest_of
from evaluator.datasets.simulation.scenarios import RATE
from evaluator.messages import Refusal, printable, quote
from evaluator.readers.manifest import read_test_set
from evaluator.readers.sound import Shape, Signal, resample, shape_of
from evaluator.readers.video import FRAME_RATE, read_mouths, write_without_sound
from evaluator.testset import TestSet, Utterance

# Some cannot be decoded. They are here so as to be named as faults, and not passed over.
SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".sph", ".m4a", ".aac", ".wma")
EVENTS_FOLDER = "events"
VIDEO_FIELDS = ("video", "face")
SHORTEST_SECONDS = 0.25
VIDEO_SLACK_SECONDS = 0.2
SAMPLES_AT_ONCE = 1 << 20

# Runs a function over so many rows, under a label, and gives the results in order.
Runner = Callable[[str, Callable[[int], Any], int], Iterable[Any]]


@dataclass(frozen=True)
class Sound:
    name: str
    path: Path
    shape: Shape
    digest: str

    @property
    def length(self) -> int:
        """In samples at our rate, as are the arguments of `read`."""
        return max(1, self.shape.frames * RATE // self.shape.rate)

    def read(self, start: int = 0, length: int | None = None) -> Signal:
        """Of the first channel."""
        length = min(length or self.length, self.length - start)
        rate = self.shape.rate
        try:
            samples, _ = soundfile.read(
                self.path, -(-length * rate // RATE), start * rate // RATE, always_2d=True
            )
        except soundfile.SoundFileError:
            raise _undecodable(self.path) from None
        signal = resample(samples[:, 0], rate, RATE)[:length]
        return np.pad(signal, (0, length - len(signal)))


@dataclass(frozen=True)
class Speech:
    utterance: Utterance
    sound: Sound
    videos: dict[str, Path]
    digest: str

    @property
    def speaker(self) -> str:
        return str(self.utterance["speaker"])


@dataclass(frozen=True)
class Sources:
    speech: list[Speech]
    interferers: list[Speech]
    noises: list[Sound]
    events: list[Sound]

    def digests(self) -> dict[str, str]:
        """They change with the contents, and not with the place."""
        return {
            kind: hashlib.sha256("".join(each.digest for each in sources).encode()).hexdigest()
            for kind, sources in vars(self).items()
        }


def read_sources(
    speech: Path, noises: Path, interferers: Path | None, run: Runner, faults: Faults
) -> Sources:
    """What is faulty is left out, and added to `faults`."""

    def checked(label: str, check: Callable[[Any, Faults], Any], inputs: Sequence[Any]) -> Iterator[Any]:
        def check_row(row: int) -> tuple[Any, Faults]:
            return check(inputs[row], found := Faults()), found

        for source, found in run(f"Checking {label}", check_row, len(inputs)):
            faults.extend(found)
            if not found:
                yield source

    def checked_speech(label: str, location: Path, video_fields: Sequence[str]) -> list[Speech]:
        with faults.gathered():
            test_set = read_test_set(location, ("speaker", "audio"))
            ordered = sorted(test_set.utterances, key=lambda utterance: utterance["id"])
            return list(checked(label, partial(_speech, test_set, video_fields), ordered))
        return []

    targets = checked_speech("speech", speech, VIDEO_FIELDS)
    others = checked_speech("interferers", interferers, ()) if interferers else []
    names = _sound_names(noises)
    if all(map(_is_event, names)):
        template = "%(path)s holds no noises. Give a folder of WAV or FLAC files, with any events in events/."
        faults.add("no_noises", template, path=str(noises))
    sounds = list(checked("noises", partial(_noise, noises), names))
    events = [sound for sound in sounds if _is_event(sound.name)]
    return Sources(targets, others, [sound for sound in sounds if not _is_event(sound.name)], events)


def _sound_names(folder: Path) -> list[str]:
    # Unlike Path.rglob, this follows a link to a folder.
    walk = os.walk(folder, followlinks=True)
    paths = (Path(parent, name).relative_to(folder) for parent, _, names in walk for name in names)
    return sorted(
        path.as_posix()
        for path in paths
        if path.suffix.lower() in SOUND_SUFFIXES and not any(part.startswith(".") for part in path.parts)
    )


def _is_event(name: str) -> bool:
    return EVENTS_FOLDER in name.lower().split("/")[:-1]


def _sound(name: str, path: Path, faults: Faults) -> Sound | None:
    with faults.gathered():
        try:
            blocks = soundfile.blocks(path, SAMPLES_AT_ONCE, dtype="float32", always_2d=True)
            peak = np.max([0, *(abs(block[:, 0]).max() for block in blocks)])
            sound = Sound(printable(name), path, shape_of(path), digest_of(path))
        except (OSError, ValueError, soundfile.SoundFileError):
            raise _undecodable(path) from None
        if 0 < peak < np.inf:
            return sound
        template = "%(path)s is empty or silent, or has samples that are not numbers. Replace or remove it."
        faults.add("silent_source", template, path=printable(str(path)))
    return None


def _check_length(sound: Sound | None, faults: Faults) -> None:
    if sound and sound.shape.seconds < SHORTEST_SECONDS:
        template = "%(path)s lasts under %(seconds)s s, which only an event may. Leave it out."
        faults.add("short_source", template, path=printable(str(sound.path)), seconds=str(SHORTEST_SECONDS))


def _noise(folder: Path, name: str, faults: Faults) -> Sound | None:
    sound = _sound(name, folder / name, faults)
    if not _is_event(name):
        _check_length(sound, faults)
    return sound


def _speech(test_set: TestSet, fields: Sequence[str], utterance: Utterance, faults: Faults) -> Speech | None:
    sound = _sound(utterance["id"], test_set.folder / utterance["audio"], faults)
    _check_length(sound, faults)
    videos = {field: test_set.folder / utterance[field] for field in fields if field in utterance}
    for field, path in videos.items():
        with faults.gathered():
            write_without_sound(path, BytesIO())
            if field == "video":
                _require_in_step(len(read_mouths(path)) / FRAME_RATE, sound)
    if faults or sound is None:
        return None
    labels = orjson.dumps(utterance, option=orjson.OPT_SORT_KEYS).decode()
    return Speech(utterance, sound, videos, "".join([labels, sound.digest, *map(digest_of, videos.values())]))


def _require_in_step(video_seconds: float, sound: Sound | None) -> None:
    if sound and abs(video_seconds - sound.shape.seconds) > VIDEO_SLACK_SECONDS:
        template = "The video of %(id)s lasts %(video)s s and its audio %(audio)s s. Cut both to one span."
        seconds = {"video": f"{video_seconds:.2f}", "audio": f"{sound.shape.seconds:.2f}"}
        raise Refusal("video_out_of_step", template, id=quote(sound.name), **seconds)


def _undecodable(path: Path) -> Refusal:
    template = "%(path)s is missing, damaged or not readable audio. Save it as WAV or FLAC, or remove it."
    return Refusal("bad_source", template, path=printable(str(path)))
