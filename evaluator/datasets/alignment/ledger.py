"""The state of an alignment, in SQLite. Candidates and votes are stored, and all else follows from them."""

import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import orjson

from evaluator.datasets.alignment.matching import Place
from evaluator.datasets.alignment.recordings import Recording
from evaluator.messages import Refusal, quote_first
from evaluator.testset import Utterance

FILE_NAME = "alignment.sqlite3"
REVIEWERS = 4
SEARCHES_AGAIN = 3
BUSY_SECONDS = 60

SCHEMA = """
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS utterances (row INTEGER PRIMARY KEY, speaker TEXT NOT NULL, fields BLOB NOT NULL);
-- A search that found nothing has no recording.
CREATE TABLE IF NOT EXISTS candidates (
    id INTEGER PRIMARY KEY AUTOINCREMENT, row INTEGER NOT NULL, attempt INTEGER NOT NULL,
    recording TEXT, start INTEGER, length INTEGER, confirmation REAL, UNIQUE (row, attempt));
CREATE TABLE IF NOT EXISTS reviewers (number INTEGER PRIMARY KEY, token TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS votes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, candidate INTEGER NOT NULL, reviewer INTEGER NOT NULL,
    accepts INTEGER NOT NULL, UNIQUE (candidate, reviewer));
-- An utterance's first candidate that nobody has rejected. Taking a rejection back thus restores it.
CREATE VIEW IF NOT EXISTS standing AS SELECT * FROM candidates AS c WHERE attempt = (
    SELECT min(attempt) FROM candidates AS d
    WHERE d.row = c.row AND NOT EXISTS (SELECT 1 FROM votes WHERE candidate = d.id AND NOT accepts));
"""
PLACE = "recording, start, length, confirmation"
UNJUDGED = """FROM standing AS c WHERE recording IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM votes WHERE candidate = c.id AND reviewer = ?)"""


class State(StrEnum):
    accepted = "accepted"
    in_review = "in_review"
    to_search = "to_search"
    not_found = "not_found"
    dropped = "dropped"


@dataclass(frozen=True)
class Inputs:
    test_set: str
    recordings: str
    # For each speaker, the recordings' names in order, with their sizes.
    sizes: dict[str, dict[str, int]]
    threshold: float


@dataclass(frozen=True)
class Candidate:
    id: int
    attempt: int
    utterance: Utterance
    place: Place


@dataclass(frozen=True)
class Entry:
    row: int
    utterance: Utterance
    place: Place | None
    rejected: list[Place]
    acceptances: int
    is_searched: bool

    def state(self, reviewers: int) -> State:
        if self.place:
            return State.accepted if self.acceptances >= reviewers else State.in_review
        if not self.is_searched and len(self.rejected) <= SEARCHES_AGAIN:
            return State.to_search
        return State.dropped if self.rejected else State.not_found


class Ledger:
    """Holds no connection, so threads and forked processes can share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    @classmethod
    def existing(cls, folder: Path) -> "Ledger":
        if not (folder / FILE_NAME).is_file() or cls(folder)._setting("inputs") is None:
            template = "%(path)s holds no alignment. Start one with: avboard dataset align search"
            raise Refusal("no_alignment", template, path=str(folder))
        return cls(folder)

    @classmethod
    def created(cls, folder: Path) -> "Ledger":
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (folder / FILE_NAME).exists() and any(folder.iterdir()):
                template = "%(path)s holds other files. Choose a new folder for the work."
                raise Refusal("not_a_work_folder", template, path=str(folder))
            (folder / FILE_NAME).touch(mode=0o600)
        except OSError as error:
            template = "Cannot use %(path)s as the work folder: %(reason)s."
            raise Refusal("unwritable", template, path=str(folder), reason=str(error.strerror)) from None
        with cls(folder)._connected() as database:
            database.executescript(SCHEMA)
        return cls(folder)

    def begin(self, inputs: Inputs, utterances: Sequence[Utterance]) -> None:
        """A later call may add recordings or change the threshold. What was not found is then sought anew."""
        with self._connected("IMMEDIATE") as database:
            stored = database.execute("SELECT fields FROM utterances ORDER BY row").fetchall()
            if not stored:
                rows = [(row, each["speaker"], orjson.dumps(each)) for row, each in enumerate(utterances)]
                database.executemany("INSERT INTO utterances VALUES (?, ?, ?)", rows)
            elif [orjson.loads(fields) for (fields,) in stored] != list(utterances):
                template = "%(path)s is the work on other utterances or speakers. Choose a new folder."
                raise Refusal("other_alignment", template, path=str(self.folder))
            elif (before := self.inputs) != inputs:
                _require_kept(before, inputs)
                database.execute("DELETE FROM candidates WHERE recording IS NULL")
            database.execute("REPLACE INTO settings VALUES ('inputs', ?)", [orjson.dumps(inputs)])

    @property
    def inputs(self) -> Inputs:
        return Inputs(**self._setting("inputs"))

    @property
    def reviewers(self) -> int:
        return int(self._setting("reviewers") or REVIEWERS)

    def recordings(self, inputs: Inputs | None = None) -> dict[str, list[Recording]]:
        """By speaker."""
        inputs = inputs or self.inputs
        root, cache = Path(inputs.recordings), self.folder / "sound"
        return {
            speaker: [Recording(root, name, size, cache) for name, size in sizes.items()]
            for speaker, sizes in inputs.sizes.items()
        }

    def recording(self, name: str) -> Recording:
        return next(each for group in self.recordings().values() for each in group if each.name == name)

    def entries(self, speaker: str | None = None) -> list[Entry]:
        """In the manifest's order."""
        with self._connected("DEFERRED") as database:
            chosen = "FROM utterances WHERE ?1 IS NULL OR speaker = ?1"
            entries = {
                row: Entry(row, orjson.loads(fields), None, [], 0, False)
                for row, fields in database.execute(f"SELECT row, fields {chosen} ORDER BY row", [speaker])
            }
            query = f"""SELECT row, count(accepts), min(accepts), {PLACE}
                FROM candidates AS c LEFT JOIN votes ON candidate = c.id
                WHERE row IN (SELECT row {chosen}) GROUP BY c.id ORDER BY attempt"""
            for row, votes, worst, *where in database.execute(query, [speaker]):
                if (entry := entries[row]).is_searched:
                    continue
                if worst == 0:
                    entry.rejected.append(Place(*where))
                else:
                    place = Place(*where) if where[0] else None
                    entries[row] = replace(entry, place=place, acceptances=votes, is_searched=True)
        return list(entries.values())

    def propose(self, found: Sequence[tuple[Entry, Place | None]]) -> None:
        """Of two simultaneous searches for an utterance, the first counts."""
        rows = [(e.row, len(e.rejected), *(astuple(place) if place else [None] * 4)) for e, place in found]
        with self._connected("IMMEDIATE") as database:
            query = f"INSERT OR IGNORE INTO candidates (row, attempt, {PLACE}) VALUES (?, ?, ?, ?, ?, ?)"
            database.executemany(query, rows)

    def invite(self, reviewers: int) -> list[str]:
        """Sets how many must agree, and gives each a token, which stays the same."""
        with self._connected("IMMEDIATE") as database:
            database.execute("REPLACE INTO settings VALUES ('reviewers', ?)", [orjson.dumps(reviewers)])
            rows = [(number + 1, secrets.token_urlsafe(24)) for number in range(reviewers)]
            database.executemany("INSERT OR IGNORE INTO reviewers VALUES (?, ?)", rows)
        return self._tokens()

    def reviewer_with(self, token: str) -> int | None:
        given = token.encode(errors="replace")
        numbered = enumerate(self._tokens(), 1)
        return next((number for number, own in numbered if secrets.compare_digest(own.encode(), given)), None)

    def next_for(self, reviewer: int, count: int) -> list[Candidate]:
        return self._candidates(f"{UNJUDGED} ORDER BY row LIMIT ?", reviewer, count)

    def candidate(self, id_: int) -> Candidate | None:
        return next(iter(self._candidates("FROM candidates AS c WHERE id = ? AND start NOT NULL", id_)), None)

    def progress_of(self, reviewer: int) -> tuple[int, int, int | None]:
        """How many are judged, how many are left, and the candidate that was judged last."""
        own = "FROM votes WHERE reviewer = ?1"
        query = f"""SELECT (SELECT count(*) {own}), (SELECT count(*) {UNJUDGED.replace("?", "?1")}),
            (SELECT candidate {own} ORDER BY id DESC LIMIT 1)"""
        judged, left, last = self._rows(query, reviewer)[0]
        return judged, left, last

    def vote(self, reviewer: int, candidate: int, accepts: bool) -> None:
        """A second vote, or one on a candidate that another reviewer has just rejected, is ignored."""
        query = f"INSERT INTO votes (candidate, reviewer, accepts) SELECT id, ?, ? {UNJUDGED} AND id = ?"
        self._rows(query, reviewer, accepts, reviewer, candidate)

    def take_back(self, reviewer: int, candidate: int) -> None:
        self._rows("DELETE FROM votes WHERE reviewer = ? AND candidate = ?", reviewer, candidate)

    def _tokens(self) -> list[str]:
        query = "SELECT token FROM reviewers ORDER BY number LIMIT ?"
        return [token for (token,) in self._rows(query, self.reviewers)]

    def _candidates(self, clause: str, *values: int) -> list[Candidate]:
        query = f"SELECT id, attempt, (SELECT fields FROM utterances WHERE row = c.row), {PLACE} {clause}"
        return [
            Candidate(id_, attempt, orjson.loads(fields), Place(*where))
            for id_, attempt, fields, *where in self._rows(query, *values)
        ]

    def _setting(self, name: str) -> Any:
        rows = self._rows("SELECT value FROM settings WHERE name = ?", name)
        return orjson.loads(rows[0][0]) if rows else None

    def _rows(self, query: str, *values: str | int) -> list[Any]:
        with self._connected() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _connected(self, transaction: str = "") -> Iterator[sqlite3.Connection]:
        path = self.folder / FILE_NAME
        try:
            with closing(sqlite3.connect(path, BUSY_SECONDS, isolation_level=None)) as database, database:
                if transaction:
                    database.execute(f"BEGIN {transaction}")
                yield database
        except sqlite3.DatabaseError as error:
            raise Refusal(
                "bad_ledger", "Cannot use %(path)s: %(cause)s.", path=str(path), cause=str(error)
            ) from None


def _require_kept(before: Inputs, now: Inputs) -> None:
    if changed := [
        name
        for speaker, sizes in before.sizes.items()
        for name, size in sizes.items()
        if now.sizes[speaker].get(name) != size
    ]:
        template = "Changed or gone since the search: %(names)s. Restore them, or use a new work folder."
        raise Refusal("recordings_changed", template, names=quote_first(changed))
