"""A test set: its utterances in manifest order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast

Utterance = dict[str, Any]

MANIFEST_NAME = "manifest.jsonl"
PUBLIC, PRIVATE, SAMPLE = SPLITS = ("public", "private", "sample")
RANKED_SPLITS = (PUBLIC, PRIVATE)
MEDIA_FIELDS = ("audio", "mixture", "target", "enrollment", "video", "face")
UNGROUPABLE_FIELDS = ("id", "text", *MEDIA_FIELDS)


@dataclass(frozen=True)
class TestSet:
    utterances: Sequence[Utterance]
    # Ids of the splits that were left out. An upload may hold them or not.
    optional_ids: Sequence[str] = ()
    # What the media paths are relative to.
    folder: Path = Path()
    # What readers have worked out about it, for as long as it is in memory.
    notes: dict[str, Any] = field(default_factory=dict, compare=False, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.utterances)

    def column(self, name: str) -> list[Any]:
        return [utterance.get(name) for utterance in self.utterances]

    @cached_property
    def ids(self) -> list[str]:
        return self.column("id")

    @cached_property
    def splits(self) -> list[str]:
        return [utterance.get("split", PUBLIC) for utterance in self.utterances]

    @cached_property
    def group_fields(self) -> list[str]:
        return sorted(set().union(*self.utterances).difference(UNGROUPABLE_FIELDS))

    @property
    def has_speakers(self) -> bool:
        return "speaker" in self.utterances[0]

    def rows_in(self, *splits: str) -> list[int]:
        return [row for row, split in enumerate(self.splits) if split in splits]

    def only(self, *splits: str) -> "TestSet":
        if set(self.splits).issubset(splits):
            return self
        if (note := f"only {splits}") in self.notes:
            return cast(TestSet, self.notes[note])
        left_out = [id_ for id_, split in zip(self.ids, self.splits, strict=True) if split not in splits]
        kept = [self.utterances[row] for row in self.rows_in(*splits)]
        self.notes[note] = TestSet(kept, [*self.optional_ids, *left_out], self.folder)
        return self.only(*splits)
