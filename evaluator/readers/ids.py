"""Matches the ids that an upload uses to the utterances of a test set."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from evaluator.messages import Message, Refusal, gettext_noop, message, quote, quote_first
from evaluator.normalisers import nfkc
from evaluator.readers.uploads import MEDIA_SUFFIXES
from evaluator.testset import TestSet

LONGEST_FOLDER = 1024
_MEDIA_SUFFIX = re.compile(MEDIA_SUFFIXES, re.IGNORECASE)


class IdIndex:
    def __init__(self, test_set: TestSet) -> None:
        self.required = test_set.ids
        self.known = [*test_set.ids, *test_set.optional_ids]
        self.exact = dict(zip(self.known, range(len(self.known)), strict=True))

    def find(self, written: str) -> int | None:
        """The row of an id, which may come with a folder, a media extension or another letter case."""
        if (row := self.exact.get(written)) is not None:
            return row
        if len(written) > self._longest + LONGEST_FOLDER:
            return None
        parts = _stem(written).rsplit("/", self._most_parts)
        for start in range(len(parts)):
            tail = "/".join(parts[start:])
            row = self._by_stem.get(tail)
            if row is not None or (row := self._by_folded_stem.get(_fold(tail))) is not None:
                return row
        return None

    def knows(self, written: str) -> bool:
        return self.find(written) is not None

    def match(self, written: Sequence[str]) -> "Matching":
        rows = list(map(self.exact.get, written))
        if None in rows:
            rows = [self.find(id_) if row is None else row for id_, row in zip(written, rows, strict=True)]
        return Matching(self, written, rows)

    @cached_property
    def most_spaces(self) -> int:
        return max(id_.count(" ") for id_ in self.known) if " " in "".join(self.known) else 0

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.known))

    @cached_property
    def _stems(self) -> list[str]:
        is_plain = not re.search(r"[.\\]", "".join(self.known))
        return self.known if is_plain else list(map(_stem, self.known))

    @cached_property
    def _most_parts(self) -> int:
        return 1 + (max(stem.count("/") for stem in self._stems) if "/" in "".join(self._stems) else 0)

    @cached_property
    def _by_stem(self) -> dict[str, int]:
        return self.exact if self._stems is self.known else self._unambiguous(str)

    @cached_property
    def _by_folded_stem(self) -> dict[str, int]:
        return self._unambiguous(str.lower if "".join(self._stems).isascii() else _fold)

    def _unambiguous(self, spell: Callable[[str], str]) -> dict[str, int]:
        keys = list(map(spell, self._stems))
        rows = dict(zip(keys, range(len(keys)), strict=True))
        if len(rows) < len(keys):
            for key in _repeats(keys):
                del rows[key]
        return rows


def _stem(id_: str) -> str:
    path = id_.strip().replace("\\", "/")
    stem, dot, suffix = path.rpartition(".")
    return stem if dot and _MEDIA_SUFFIX.fullmatch(suffix) else path


def _fold(stem: str) -> str:
    return nfkc(stem).casefold()


def _repeats(keys: Iterable[str]) -> list[str]:
    return [key for key, count in Counter(keys).items() if count > 1]


def refuse_repeats(ids: Iterable[str], name: str) -> Refusal:
    repeated = _repeats(ids)
    return Refusal(
        "repeated_ids",
        gettext_noop(
            "%(file)s repeats %(count)s of its ids: %(ids)s. It may hold two runs, or several candidates. "
            "Keep one output for each utterance."
        ),
        file=quote(name),
        count=len(repeated),
        ids=quote_first(repeated),
    )


@dataclass(frozen=True)
class Matching:
    """`rows[n]` is the utterance that the upload's n-th id names, or None for an id from elsewhere."""

    index: IdIndex
    written: Sequence[str]
    rows: list[int | None]

    @cached_property
    def places(self) -> list[int | None]:
        """For each required utterance, its place in the upload."""
        place_of_row = dict(zip(self.rows, range(len(self.rows)), strict=True))
        return list(map(place_of_row.get, range(len(self.index.required))))

    @cached_property
    def missing_count(self) -> int:
        return self.places.count(None)

    @cached_property
    def extra(self) -> list[str]:
        return [id_ for id_, row in zip(self.written, self.rows, strict=True) if row is None]

    def complete_places(self, name: str) -> list[int]:
        """Refuses an upload that repeats or leaves out an utterance."""
        if len(set(self.rows) - {None}) < len(self.rows) - len(self.extra):
            raise refuse_repeats((self.index.known[row] for row in self.rows if row is not None), name)
        if self.missing_count:
            missing = [id_ for id_, at in zip(self.index.required, self.places, strict=True) if at is None]
            raise Refusal(
                "missing_ids",
                gettext_noop("%(file)s lacks %(count)s of the %(total)s utterances: %(ids)s. %(cause)s"),
                file=quote(name),
                count=len(missing),
                total=len(self.places),
                ids=quote_first(missing),
                cause=self._likely_cause(missing),
            )
        return [place for place in self.places if place is not None]

    def notices(self) -> list[Message]:
        if not self.extra:
            return []
        template = gettext_noop("Ids that are not in the test set were ignored (%(count)s): %(ids)s.")
        return [message("extra_ids", template, count=len(self.extra), ids=quote_first(self.extra))]

    def _likely_cause(self, missing: list[str]) -> Message:
        if {id_.lstrip("0") for id_ in missing if id_.isdecimal()}.intersection(self.extra):
            template = gettext_noop(
                "A spreadsheet seems to have dropped the ids' leading zeros. Format that column as text."
            )
            return message("leading_zeros", template)
        if len(self.extra) == len(self.rows) > 0:
            template = gettext_noop(
                "None of its ids, such as %(example)s, is in this test set. Check that the file is for this "
                "test set, and that each output comes with its utterance's id."
            )
            return message("other_test_set", template, example=quote(self.extra[-1]))
        if len(self.extra) >= len(missing):
            template = gettext_noop(
                "It has ids that the test set does not, such as %(example)s. Spell each id as the test set "
                "does, and give every utterance an output, even an empty or silent one."
            )
            return message("misspelled", template, example=quote(self.extra[-1]))
        template = gettext_noop(
            "The run may have stopped early or skipped empty results. "
            "Give every utterance an output, even an empty or silent one."
        )
        return message("skipped", template)
