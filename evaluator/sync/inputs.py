"""The pictures and the sound that SyncNet takes from an utterance."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from evaluator.datasets.speakers.faces import Crop
from evaluator.extraction.clips import as_judges_hear, read_reference
from evaluator.judges.interfaces import RATE, Floats
from evaluator.messages import Message, Refusal, gettext_noop, message, quote
from evaluator.readers.video import ARRAY_SUFFIXES, Frames, stream_frames
from evaluator.sync.mfcc import INT16_SCALE
from evaluator.sync.network import Shape
from evaluator.testset import TestSet, Utterance

WHOLE = Crop(side=1)
# Where the mouth is in a centred portrait.
LOWER_FACE = Crop(side=0.5, lower=0.2)


def picture_field(shape: Shape, utterance: Utterance) -> str | None:
    fields = ("face",) if shape.sees_face else ("video", "face")
    return next((field for field in fields if field in utterance), None)


def missing_pictures(shape: Shape, test_set: TestSet) -> Message | None:
    if any(picture_field(shape, utterance) for utterance in test_set.utterances):
        return None
    if shape.sees_face:
        template = gettext_noop('This SyncNet takes whole faces, and the test set has no "face". Add it.')
    else:
        template = gettext_noop('The test set has no "video" or "face". Add one of them.')
    return message("no_pictures", template)


def require_picture(shape: Shape, utterance: Utterance) -> str:
    if field := picture_field(shape, utterance):
        return field
    fields = '"face"' if shape.sees_face else '"video" or "face"'
    template = "The utterance %(id)s has no %(fields)s. Add it, or take the utterance out."
    raise Refusal("no_picture", template, id=quote(utterance["id"]), fields=fields)


def usual_crop(shape: Shape) -> Crop:
    return WHOLE if shape.sees_face else LOWER_FACE


def read_pictures(shape: Shape, field: str, path: Path, face_crop: Crop | None = None) -> Iterator[Frames]:
    """Each is [pixels, pixels, colours]."""
    crop = (face_crop or usual_crop(shape)) if field == "face" else WHOLE
    return stream_frames(path, partial(_picture, shape, crop))


def square_of(frame: Frames, crop: Crop, pixels: int) -> Image.Image:
    return crop.of(Image.fromarray(frame[..., 0] if frame.shape[-1] == 1 else frame), pixels)


def _picture(shape: Shape, crop: Crop, frame: Frames) -> Frames:
    square = square_of(frame, crop, shape.pixels)
    if shape.sees_face:
        return np.asarray(square.convert("RGB"))[..., ::-1]
    return np.asarray(square.convert("L"))[..., None]


def read_speech(folder: Path, utterance: Utterance) -> tuple[Floats, str]:
    """The cleanest sound that the utterance has, from when its picture starts, and the field it is in."""
    for field in ("audio", "target", "mixture"):
        if field in utterance:
            signal, rate = read_reference(utterance, field, (folder / utterance[field]).read_bytes)
            return as_judges_hear(signal, rate), field
    for field in ("face", "video"):
        if field in utterance and _has_sound(path := folder / utterance[field]):
            return _sound_track(path), field
    template = 'The utterance %(id)s has no sound. Give it "audio", or a video with a sound track.'
    raise Refusal("no_sound", template, id=quote(utterance["id"]))


def _has_sound(path: Path) -> bool:
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return False
    from evaluator.datasets.alignment.media import opened

    with opened(path) as container:
        return bool(container.streams.audio)


def _sound_track(path: Path) -> Floats:
    from evaluator.datasets.alignment.media import filmed_seconds, sound_of

    start, _ = filmed_seconds(path) or (0, 0)
    samples = np.concatenate(list(sound_of(path)))[max(0, round(start * RATE)) :]
    return np.asarray(samples / INT16_SCALE, np.float32)
