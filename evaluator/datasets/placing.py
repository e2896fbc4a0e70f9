"""Puts media files inside a new test set, so that it needs nothing outside itself."""

import re
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from pathlib import Path
from shutil import copyfileobj

from evaluator.progress import Progress
from evaluator.protocols.base import Stage
from evaluator.testset import MEDIA_FIELDS, TestSet, Utterance

PLACING = Stage("place", "Linking or copying the media", ())
_PLAIN_NAME = re.compile(r"([\w-]{1,60}/){0,4}[\w-][\w.-]{0,59}")
_PLAIN_SUFFIX = re.compile(r"\.[a-z0-9]{1,8}")


def place_media(
    test_set: TestSet, folder: Path, progress: Progress, stem_of: Callable[[str], str] = str
) -> list[Utterance]:
    """The utterances, with paths inside `folder`. A file that several of them name stays one file."""
    placed: dict[Path, str] = {}
    taken: set[str] = set()

    def place(field: str, utterance: Utterance) -> str:
        named = test_set.folder / utterance[field]
        if (source := named.resolve()) not in placed:
            stem, suffix = stem_of(utterance["id"]), plain_suffix(named.name)
            # Names that differ only in case would be one file once the set is on macOS or Windows.
            if not _PLAIN_NAME.fullmatch(stem) or f"{field}/{stem}{suffix}".casefold() in taken:
                stem = sha256(stem.encode()).hexdigest()
            placed[source] = name = f"{field}/{stem}{suffix}"
            taken.add(name.casefold())
            _link_or_copy(source, folder / name)
        return placed[source]

    def place_all(utterances: Iterable[Utterance]) -> Iterator[Utterance]:
        for utterance in utterances:
            yield utterance | {field: place(field, utterance) for field in MEDIA_FIELDS if field in utterance}
            progress.advance(1)

    progress.start(PLACING, len(test_set))
    return list(place_all(test_set.utterances))


def plain_suffix(name: str) -> str:
    suffix = "." + name.rpartition(".")[2].lower()
    return suffix if "." in name and _PLAIN_SUFFIX.fullmatch(suffix) else ""


def _link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        # Never over a file that is there: it may be a link to one of the organizer's.
        with source.open("rb") as original, target.open("xb") as copy:
            copyfileobj(original, copy)
