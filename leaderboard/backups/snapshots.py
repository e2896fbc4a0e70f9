"""A backup's folder: `files/`, which only grows, and in `snapshots/` a zip of the database for each run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from evaluator.messages import Refusal, quote
from leaderboard.files.disk import DiskStorage
from leaderboard.refusals import OUTAGES

FILES, SNAPSHOTS, ABOUT = "files", "snapshots", "about.json"


@dataclass(frozen=True)
class Summary:
    snapshot: Path
    rows: dict[str, int]
    files: int
    copied: int
    # Left out, because they were absent or damaged.
    missing: list[str]


def files_of(folder: Path) -> DiskStorage:
    return DiskStorage(folder / FILES)


def latest_snapshot(folder: Path) -> Path | None:
    return max((folder / SNAPSHOTS).glob("[0-9]*.zip"), default=None)


@contextmanager
def open_snapshot(path: Path) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    """With what it says of itself: its migrations, its tables' columns, and its files' hashes."""
    try:
        with ZipFile(path) as snapshot:
            if ABOUT not in snapshot.namelist():
                raise BadZipFile
            yield snapshot, json.loads(snapshot.read(ABOUT))
    except (BadZipFile, EOFError, ZlibError):
        template = "%(path)s is damaged, or is no snapshot. Name an earlier one from the same folder."
        raise Refusal("bad_backup", template, path=quote(path.name)) from None


@contextmanager
def refusing_faults() -> Iterator[None]:
    template = "%(cause)s. Nothing was lost: mend that and run the command again."
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise Refusal("disk", template, cause=f"{error.strerror or error}{place}") from None
    except OUTAGES as error:
        cause = str(error).partition("\n")[0]
        raise Refusal("database", template, cause=f"The database failed: {cause}") from None
