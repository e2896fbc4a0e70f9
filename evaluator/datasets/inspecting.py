"""Decodes each media file of a test set once, to find the faulty ones and the lengths of the others."""

import hashlib
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from evaluator.datasets.faults import Faults
from evaluator.extraction.pool import map_rows
from evaluator.limits import MEGABYTE
from evaluator.messages import Message, Refusal, message, printable
from evaluator.progress import Progress
from evaluator.protocols.base import Stage
from evaluator.readers.archives import cannot_read
from evaluator.readers.sound import Shape, unlike_pair
from evaluator.readers.video import ARRAY_SUFFIXES, FRAME_RATE, read_mouths
from evaluator.testset import MEDIA_FIELDS, TestSet

DECODING = Stage("decode", "Decoding the media", ())
LARGEST_FILE_MB = 1024
SAMPLES_AT_ONCE = 2**20
# An utterance lasts as long as the first of these that it has. An enrollment is other speech.
TIMED_FIELDS = ("mixture", "audio", "target", "video", "face")


def inspect_media(
    test_set: TestSet, faults: Faults, jobs: int, progress: Progress, origins: Mapping[str, str]
) -> list[float | None]:
    """The seconds of each utterance. A fault calls a file by its entry in `origins`, if it has one."""
    files = list(dict.fromkeys((f, u[f]) for u in test_set.utterances for f in MEDIA_FIELDS if f in u))

    def inspect(row: int) -> Shape | Message:
        field, name = files[row]
        path = test_set.folder / name
        shown = origins.get(name, str(path))
        if not is_file(path):
            return missing_file(field, shown)
        found = _decode(field, path)
        return found if isinstance(found, Shape) else _naming(found, shown)

    shapes: dict[tuple[str, str | None], Shape] = {}
    progress.start(DECODING, len(files))
    for file, found in zip(files, map_rows(inspect, range(len(files)), jobs), strict=True):
        progress.advance(1)
        if isinstance(found, Shape):
            shapes[file] = found
        else:
            faults.append(found)

    seconds: list[float | None] = []
    for utterance in test_set.utterances:
        timed = {f: shape for f in TIMED_FIELDS if (shape := shapes.get((f, utterance.get(f))))}
        if {"mixture", "target"} <= timed.keys() and timed["mixture"] != timed["target"]:
            faults.append(unlike_pair(utterance).message)
        seconds.append(next((shape.seconds for shape in timed.values()), None))
    return seconds


def is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, also answers for a name that is too long, or in a closed folder."""
    with suppress(OSError):
        return path.is_file()
    return False


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def missing_file(field: str, path: str) -> Message:
    return _naming(message("missing_file", "The %(field)s %(path)s is missing.", field=field), path)


def _naming(fault: Message, path: str) -> Message:
    return replace(fault, values={**fault.values, "path": f'"{printable(path)}"'})


def _decode(field: str, path: Path) -> Shape | Message:
    # One sentence for all files, so that it is said once.
    need, extra = ("torch", "models") if path.suffix.lower() == ".pt" else ("av", "datasets")
    template = "Decoding video needs %(need)s. Install it with: pip install 'avboard[%(extra)s]'"
    no_package = message("no_package", template, need=need, extra=extra)
    try:
        if field not in ("video", "face"):
            return _sound_shape(field, path)
        if field == "face" and path.suffix.lower() not in ARRAY_SUFFIXES:
            return _face_shape(path)
        _require_small_when_unpacked(path)
        return Shape(FRAME_RATE, len(read_mouths(path)))
    except ImportError:
        return no_package
    except OSError as error:
        return cannot_read(error, path).message
    except Refusal as refusal:
        return no_package if "package" in refusal.message.values else refusal.message


def _sound_shape(field: str, path: Path) -> Shape | Message:
    with suppress(soundfile.SoundFileError), path.open("rb") as raw, soundfile.SoundFile(raw) as file:
        frames = 0
        while len(block := file.read(SAMPLES_AT_ONCE // file.channels, "float32")):
            if not np.isfinite(block).all():
                return message("not_finite", "The %(field)s %(path)s holds NaN or infinity.", field=field)
            frames += len(block)
        if frames:
            return Shape(file.samplerate, frames)
    return message("bad_sound", "The %(field)s %(path)s is empty, damaged or not audio.", field=field)


def _face_shape(path: Path) -> Shape | Message:
    import av

    with suppress(av.FFmpegError), av.open(str(path.absolute()), metadata_errors="ignore") as container:
        for stream in container.streams.video[:1]:
            if frames := sum(1 for _ in container.decode(stream)):
                return Shape(FRAME_RATE, round(frames * FRAME_RATE / (stream.guessed_rate or FRAME_RATE)))
    return message("bad_video", "The face %(path)s is empty, damaged or not a video.")


def _require_small_when_unpacked(path: Path) -> None:
    """NumPy unpacks an .npz into memory, whatever its size."""
    if path.suffix.lower() == ".npz":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_FILE_MB * MEGABYTE:
                template = "The video %(path)s unpacks to over %(megabytes)s MB. Cut it to its utterance."
                raise Refusal("too_large", template, path=str(path), megabytes=LARGEST_FILE_MB)
