"""Lines submitted audio up with the test set, and holds each file to its utterance's rate and length."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import soundfile

from evaluator.limits import Limits
from evaluator.messages import Message, Refusal, gettext_noop, message, quote, quote_first
from evaluator.metrics.snr import is_silent
from evaluator.readers.archives import Member, inner_path, screened
from evaluator.readers.audio_uploads import (
    LONGEST_SECONDS_WITHOUT_REFERENCE,
    MOST_SAMPLES_A_SECOND,
    AudioUpload,
    check_size,
    is_audio,
)
from evaluator.readers.ids import IdIndex
from evaluator.readers.sound import Shape, Signal, decode, expected_shapes, resample, shape_of
from evaluator.testset import TestSet

SLACK_SECONDS = 0.1
LARGEST_SAMPLE = float(np.finfo(np.float32).max)
# What libsndfile reports for a FLAC that was written to a pipe.
UNKNOWN_LENGTH = 2**63 - 1
LOWEST_RATE = 1000


@dataclass(frozen=True, slots=True)
class ListedFile:
    """What a client says of a file before sending it. None where it could not read the header."""

    path: str
    rate: int | None
    frames: int | None


def check_listing(test_set: TestSet, files: Sequence[ListedFile], name: str, limits: Limits) -> list[Message]:
    """Refuses, from names, rates and lengths alone, what `locate` and `inspect` would."""
    upload = AudioUpload(name, list(screened((Member(file.path, 0) for file in files), name, limits)))
    members, notices = locate(test_set, upload)
    wanted = {member.path for member in members}
    by_path = {path: file for file in files if (path := inner_path(file.path, name)) in wanted}
    listed = [by_path[member.path] for member in members]
    shapes = [
        Shape(file.rate, file.frames) if file.rate and file.frames is not None else None for file in listed
    ]
    expected = expected_shapes(test_set)
    return notices + _check_shapes([member.path for member in members], shapes, expected)


def locate(test_set: TestSet, upload: AudioUpload) -> tuple[list[Member], list[Message]]:
    """The file of each utterance."""
    audio = [member for member in upload.members if is_audio(member.path)]
    if not audio:
        suffixes = sorted({PurePosixPath(member.path).suffix for member in upload.members})
        template = gettext_noop(
            "%(file)s holds no .wav or .flac files (it has: %(suffixes)s). Send one for each utterance, "
            "named after its id."
        )
        raise Refusal("no_audio", template, file=quote(upload.name), suffixes=quote_first(suffixes) or "–")
    matching = IdIndex(test_set).match([member.path for member in audio])
    return [audio[place] for place in matching.complete_places(upload.name)], matching.notices()


def inspect(test_set: TestSet, members: Sequence[Member]) -> list[Message]:
    """Reads every header, so that a refusal can count the faulty files before any is scored."""
    expected = expected_shapes(test_set)
    shapes = [_header(member, shape) for member, shape in zip(members, expected, strict=True)]
    if unreadable := [member.path for member, shape in zip(members, shapes, strict=True) if shape is None]:
        raise _unreadable(unreadable)
    return _check_shapes([member.path for member in members], shapes, expected)


def read_output(member: Member, expected: Shape | None) -> tuple[Signal, int]:
    """One channel at the expected rate and length. A silent or constant output comes back as zeros."""
    check_size(member, _longest_seconds(expected))
    data = member.read()
    try:
        channels, rate = decode(data, lambda shape: _check_shapes([member.path], [shape], [expected]))
    except soundfile.SoundFileError:
        raise _unreadable([member.path]) from None
    _check_shapes([member.path], [Shape(rate, len(channels))], [expected])
    # NaN fails the comparison too. Beyond float32's range, resampling would overflow.
    if not -LARGEST_SAMPLE <= channels.min() <= channels.max() <= LARGEST_SAMPLE:
        template = gettext_noop(
            "%(file)s holds NaN, infinite or absurdly large samples. Check your model's output."
        )
        raise Refusal("not_finite", template, file=quote(member.path))
    if channels.shape[1] > 1 and (channels != channels[:, :1]).any():
        template = gettext_noop("The channels of %(file)s differ. Send one channel: the extracted speech.")
        raise Refusal("channels_differ", template, file=quote(member.path))

    signal = np.ascontiguousarray(channels[:, 0])
    wanted = expected or Shape(rate, len(signal))
    fitted = np.zeros(wanted.frames)
    # Resampling or padding would give a constant some edges, and so a score.
    if not is_silent(signal):
        signal = resample(signal, rate, wanted.rate)[: wanted.frames]
        fitted[: len(signal)] = signal
    return fitted, wanted.rate


def _longest_seconds(expected: Shape | None) -> float:
    return expected.seconds + SLACK_SECONDS if expected else LONGEST_SECONDS_WITHOUT_REFERENCE


def _header(member: Member, expected: Shape | None) -> Shape | None:
    check_size(member, _longest_seconds(expected))
    try:
        shape = shape_of(member.read())
    except soundfile.SoundFileError:
        return None
    return None if shape.frames == UNKNOWN_LENGTH else shape


def _unreadable(paths: Sequence[str]) -> Refusal:
    template = gettext_noop(
        "Some files are not readable audio (%(count)s): %(files)s. Write them again as WAV or FLAC, "
        "to a file and not through a pipe."
    )
    return Refusal("unreadable_audio", template, count=len(paths), files=quote_first(paths))


def _check_shapes(
    paths: Sequence[str], shapes: Sequence[Shape | None], expected: Sequence[Shape | None]
) -> list[Message]:
    known = [
        (path, shape, wanted) for path, shape, wanted in zip(paths, shapes, expected, strict=True) if shape
    ]
    if odd := [p for p, s, _ in known if s.rate < LOWEST_RATE or s.rate * s.channels > MOST_SAMPLES_A_SECOND]:
        template = gettext_noop(
            "Some files have an unusual rate or too many channels (%(count)s): %(files)s. Send mono audio at "
            "16 kHz, and check that samples and channels are not swapped."
        )
        raise Refusal("unusual_audio", template, count=len(odd), files=quote_first(odd))
    if wrong := [(path, shape, wanted) for path, shape, wanted in known if not _fits(shape, wanted)]:
        _, shape, wanted = wrong[0]
        raise Refusal(
            "wrong_length",
            gettext_noop(
                "Some files differ from their utterance's length by over 0.1 s (%(count)s): %(files)s. The "
                "first has %(seconds)s s for %(wanted)s s. Keep each mixture's length, and check the sample "
                "rate that you wrote."
            ),
            count=len(wrong),
            files=quote_first(path for path, _, _ in wrong),
            seconds=f"{shape.seconds:.2f}",
            wanted=f"{wanted.seconds:.2f}" if wanted else f"0 to {LONGEST_SECONDS_WITHOUT_REFERENCE}",
        )

    pairs = [(shape, wanted) for _, shape, wanted in known if wanted]
    notices = []
    if resampled := [shape.rate for shape, wanted in pairs if shape.rate != wanted.rate]:
        template = gettext_noop(
            "Files at another sample rate, such as %(rate)s Hz, were resampled (%(count)s)."
        )
        notices.append(message("resampled", template, rate=resampled[0], count=len(resampled)))
    if fitted := sum(abs(s.seconds - w.seconds) * min(s.rate, w.rate) > 0.999 for s, w in pairs):
        template = gettext_noop(
            "Files up to 0.1 s too short or long were padded or cut at the end (%(count)s)."
        )
        notices.append(message("fitted", template, count=fitted))
    return notices


def _fits(shape: Shape, wanted: Shape | None) -> bool:
    if wanted is None:
        return 0 < shape.seconds <= LONGEST_SECONDS_WITHOUT_REFERENCE
    return shape.frames > 0 and round(abs(shape.seconds - wanted.seconds), 9) <= SLACK_SECONDS
