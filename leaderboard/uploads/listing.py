"""Checks a listing of audio files: JSON Lines, so that each line is bounded before it is parsed."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import IO

from django.conf import settings
from django.utils.translation import gettext_noop
from pydantic import BaseModel, Field, ValidationError

from evaluator.messages import Message, Refusal
from evaluator.readers.audio import ListedFile, check_listing
from leaderboard.challenges.models import Board
from leaderboard.challenges.testsets import load_split
from leaderboard.uploads.incoming import whole_body

LONGEST_LINE_BYTES = 8192
MEAN_LINE_BYTES = 256
# So that a process holds one parsed listing, however many arrive at once.
_ONE_AT_A_TIME = Lock()


class _Line(BaseModel, strict=True):
    path: str
    rate: int | None = Field(None, gt=0, lt=2**32)
    frames: int | None = Field(None, ge=0, lt=2**63)


def check_listed_audio(board: Board, name: str, read: Callable[[int], bytes], size: int) -> list[Message]:
    if size > (limit := settings.LIMITS.archive_files * MEAN_LINE_BYTES + LONGEST_LINE_BYTES):
        template = gettext_noop(
            "The list of files is over the limit of %(limit)s bytes. Send only the audio, with shorter paths."
        )
        raise Refusal("too_large", template, limit=limit)
    with whole_body(read, size) as body, _ONE_AT_A_TIME:
        return check_listing(load_split(board.test_set.sha256), _read(body), name, settings.LIMITS)


def _read(body: IO[bytes]) -> list[ListedFile]:
    files: list[ListedFile] = []
    for number, line in enumerate(iter(partial(body.readline, LONGEST_LINE_BYTES), b""), 1):
        if line.strip():
            settings.LIMITS.check_file_count(len(files) + 1)
            files.append(_parse(line, number))
    return files


def _parse(line: bytes, number: int) -> ListedFile:
    try:
        parsed = _Line.model_validate_json(line)
    except ValidationError:
        raise Refusal(
            "bad_listing",
            gettext_noop("Line %(number)s does not describe a file. Send one a line, such as %(example)s."),
            number=number,
            example='{"path": "a.wav", "rate": 16000, "frames": 48000}',
        ) from None
    return ListedFile(parsed.path, parsed.rate, parsed.frames)
