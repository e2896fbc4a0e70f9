"""What entrants may have of a test set, as a tar that is written as it is sent."""

import json
import tarfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

from django.utils.translation import gettext_noop

from evaluator.readers.video import write_without_sound
from evaluator.testset import MANIFEST_NAME, RANKED_SPLITS, SAMPLE, TestSet, Utterance
from leaderboard.accounts.models import User
from leaderboard.challenges.models import Board
from leaderboard.challenges.testsets import load_whole
from leaderboard.refusals import Forbidden
from leaderboard.teams.registering import require_entrant

PICTURES = ("video", "face")
STILLS = (".jpg", ".jpeg", ".png")


def require_access(user: User, board: Board) -> None:
    require_entrant(user, board.track.challenge)
    if board.round.state == "upcoming" and not board.track.challenge.is_organized_by(user):
        raise Forbidden("no_open_round", gettext_noop("A round's inputs can be had once it opens."))


def offered(board: Board) -> TestSet:
    """A track that takes only bundles keeps its ranked utterances to itself."""
    return load_whole(board.test_set.sha256).only(
        SAMPLE, *(RANKED_SPLITS if board.track.takes_outputs else ())
    )


def media_fields(board: Board) -> list[str]:
    test_set = offered(board)
    shared = board.track.inputs if board.track.shares_inputs and len(test_set) else ()
    return [
        name
        for name in shared
        if (first := test_set.utterances[0].get(name)) and (test_set.folder / first).is_file()
    ]


def archive(board: Board, with_media: bool) -> Iterator[bytes]:
    """The manifest comes last, so that it marks a download as whole."""
    sink = BytesIO()
    with tarfile.open(fileobj=sink, mode="w|") as packed:
        for name, content in _files(board, media_fields(board) if with_media else []):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            packed.addfile(entry, BytesIO(content))
            packed.members.clear()  # type: ignore[attr-defined]  # Or memory would grow with each file.
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _files(board: Board, fields: list[str]) -> Iterator[tuple[str, bytes]]:
    protocol, test_set, rows = board.track.protocol, offered(board), []
    # Neither the order nor the stored names go out, since they can tell the split or spell the words.
    utterances = sorted(test_set.utterances, key=lambda utterance: utterance["id"])
    for utterance in utterances:
        row = {key: utterance[key] for key in ("id", "language", *protocol.shared_labels) if key in utterance}
        row |= {"split": SAMPLE} if utterance.get("split") == SAMPLE else {}
        for field in (field for field in fields if (test_set.folder / utterance.get(field, "")).is_file()):
            source = test_set.folder / utterance[field]
            row[field] = f"{field}/{file_stem(utterance)}{source.suffix.lower()}"
            yield row[field], _without_answers(field, source)
        rows.append(json.dumps(row, ensure_ascii=False) + "\n")
    if ranked := [utterance for utterance in utterances if utterance.get("split") != SAMPLE]:
        yield from protocol.sample_submission(TestSet(ranked, (), test_set.folder), file_stem)
    yield MANIFEST_NAME, "".join(rows).encode()


def file_stem(utterance: Utterance) -> str:
    """The id, unless it could not be a path."""
    parts = utterance["id"].split("/")
    is_plain = all(part and part.isprintable() and part[0] != "." and "\\" not in part for part in parts)
    return str(utterance["id"]) if is_plain else quote(utterance["id"], safe="").replace(".", "%2E")


def _without_answers(field: str, source: Path) -> bytes:
    if field not in PICTURES or source.suffix.lower() in STILLS:
        return source.read_bytes()
    write_without_sound(source, silent := BytesIO())
    return silent.getvalue()
