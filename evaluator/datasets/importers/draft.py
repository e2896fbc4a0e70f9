"""What every importer does: gather utterances and faults, and make a test set only if there are no faults."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from shutil import rmtree

from evaluator.datasets.faults import Faults
from evaluator.datasets.inspecting import inspect_media
from evaluator.datasets.placing import place_media, plain_suffix
from evaluator.datasets.writing import new_folder, write_manifest
from evaluator.messages import printable, quote, quote_first
from evaluator.progress import Progress
from evaluator.readers.archives import cannot_read
from evaluator.readers.text import decode
from evaluator.testset import TestSet, Utterance

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Imported:
    folder: str
    utterances: int
    speakers: int
    hours: float
    notices: list[str]


@dataclass(frozen=True)
class Entry:
    """The rest of a line that starts with an id."""

    value: str
    place: str


@dataclass
class Draft:
    scratch: Path
    progress: Progress
    # By id. Their media paths are those of the organizer's files, or of scratch files.
    utterances: dict[str, Utterance] = field(default_factory=dict)
    faults: Faults = field(default_factory=Faults)
    notices: list[str] = field(default_factory=list)
    # What each scratch file was taken from.
    origins: dict[str, str] = field(default_factory=dict)

    def add(self, id_: str, place: str, /, **fields: object) -> None:
        if not id_.isprintable() or not id_ or id_ != id_.strip():
            self.fault(place, f"the id {quote(id_)} is empty, or has control characters or outer spaces.")
        elif id_ in self.utterances:
            self.fault(place, f"the id {quote(id_)} occurs twice. Give each utterance its own.")
        elif any(
            _UNSTORABLE.search(v) for name, v in fields.items() if name != "text" and isinstance(v, str)
        ):
            self.fault(place, f"a label of {quote(id_)} holds a NUL or bytes that are not text.")
        else:
            self.utterances[id_] = {"id": id_} | {
                name: str(value) if isinstance(value, Path) else value
                for name, value in fields.items()
                if value is not None
            }

    def fault(self, place: str | Path, cause: str) -> None:
        self.faults.add("source_fault", "%(place)s: %(cause)s", place=printable(str(place)), cause=cause)

    def left_out(self, what: str, names: list[str]) -> None:
        if names:
            self.notices.append(f"{what} were left out ({len(names):,}): {quote_first(names)}")

    def scratch_file(self, origin: str, name: str) -> Path:
        """A new path, with the suffix of `name`."""
        path = self.scratch / f"{len(self.origins)}{plain_suffix(name)}"
        self.origins[str(path)] = origin
        return path

    def read_text(self, path: Path) -> str | None:
        """None after a fault."""
        with self.faults.gathered():
            try:
                decoded = decode(path.read_bytes(), str(path))
            except OSError as error:
                raise cannot_read(error, path) from None
            self.notices += [f"{path}: {notice}" for notice in decoded.notices]
            return decoded.text
        return None

    def read_table(self, path: Path) -> dict[str, Entry] | None:
        """Lines of `id value`, by id. None if the file cannot be read."""
        if (text := self.read_text(path)) is None:
            return None
        table: dict[str, Entry] = {}
        for number, line in enumerate(text.split("\n"), 1):
            if words := line.split(maxsplit=1):
                entry = Entry("".join(words[1:]).strip(), f"{path}, line {number}")
                if table.setdefault(words[0], entry) is not entry:
                    self.fault(entry.place, f"the id {quote(words[0])} is already on an earlier line.")
        if not table:
            self.fault(path, "the file is empty.")
        return table or None

    def look_up(self, id_: str, table: dict[str, Entry] | None, path: Path | None) -> Entry | None:
        """None for a table that is absent, or after a fault."""
        if table is None:
            return None
        if (entry := table.get(id_)) is None or not entry.value:
            self.fault(str(path), f"{quote(id_)} has no line of the form: id, a space, the value.")
            return None
        return entry


def import_test_set(read: Callable[[Draft], None], target: Path, jobs: int, progress: Progress) -> Imported:
    with new_folder(target) as folder:
        (scratch := folder / "scratch").mkdir()
        read(draft := Draft(scratch, progress))
        if not draft.utterances and not draft.faults:
            draft.faults.add("no_utterances", "No utterance was found. Check the source's path.")
        test_set = TestSet(list(draft.utterances.values()))
        seconds = inspect_media(test_set, draft.faults, jobs, progress, draft.origins)
        draft.faults.refuse_if_any()
        write_manifest(folder, place_media(test_set, folder, progress))
        rmtree(scratch)
    speakers = set(test_set.column("speaker")) - {None}
    hours = sum(filter(None, seconds)) / 3600
    return Imported(str(target), len(test_set), len(speakers), hours, draft.notices)
