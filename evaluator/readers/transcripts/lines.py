"""Text with an utterance on each line: Kaldi, sclite, CSV and TSV, told apart by where the ids are."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers.ids import IdIndex
from evaluator.readers.transcripts.columns import (
    MOST_COLUMNS,
    ambiguous_columns,
    count_known_names,
    names_ids,
    names_references,
    no_hypothesis_column,
)
from evaluator.readers.transcripts.entries import SAMPLE_SIZE, Entries, spread
from evaluator.readers.transcripts.tables import MOST_TITLE_ROWS, read_table

SEPARATORS = "\t,;|"
_ANY_SEPARATOR = re.compile(f"[{SEPARATORS}]")
_ID_IN_BRACKETS = re.compile(r"\(((?:[^()]|\([^()]*\))*+)\)\s*$")
_FAIRSEQ_ROW = re.compile(r"\(None-\d+\)\s*$")
_SPEAKER_END = re.compile(r"[-_]")
# Not icefall's "id: hyp=[…]", whose rest is no plain text.
_MARK_AFTER_ID = re.compile(r"[:：，；](?!\s*(?:ref|hyp)=)")
_TWO_WORD_NAME = re.compile(r"^(\w{3,}) (?=(?:id|name)\b)", re.IGNORECASE)
LONGEST_SPEAKER = 100
LONGEST_ID = 1000

Layout = Callable[[], Iterator[Entries]]


def read_lines(text: str, index: IdIndex, name: str) -> Iterator[Entries]:
    """Each way to read the file that finds some ids, the likeliest first."""
    lines = [line for line in text.split("\n") if line and not line.isspace()]
    for size in (SAMPLE_SIZE, 50 * SAMPLE_SIZE):
        sample = spread(lines, size)
        if layouts := _layouts_with_ids(sample, lines, index, name):
            break
    for layout in layouts or [_layout_by_looks(sample, lines, index, name)]:
        yield from layout()


def _layouts_with_ids(sample: Sequence[str], lines: list[str], index: IdIndex, name: str) -> list[Layout]:
    def found_in(entries: Entries) -> int:
        return sum(map(index.knows, entries.ids))

    tables: list[tuple[int, Layout]] = [
        (
            sum(_has_id_cell(line, separator, index) for line in sample),
            partial(_separated, lines, separator, index, name),
        )
        # R's write.table puts spaces between quoted cells.
        for separator in SEPARATORS + " " * all(line.startswith('"') for line in sample)
        if any(separator in line for line in sample)
    ]
    found: list[tuple[int, Layout]] = [
        *tables,
        (found_in(_id_first(sample, index)), partial(_kaldi, lines, index, name, _id_first)),
        (found_in(_id_last(sample)), lambda: iter([_id_last(lines)])),
    ]
    if not any(_FAIRSEQ_ROW.search(line) for line in sample):
        with_speaker = found_in(_without_speakers(_id_last(sample), index))
        found.append((with_speaker, lambda: iter([_without_speakers(_id_last(lines), index)])))
    # YAML looks the same, but folds long text into indented lines.
    if not any(line[0].isspace() for line in sample):
        found.append(
            (found_in(_id_and_mark(sample, index)), partial(_kaldi, lines, index, name, _id_and_mark))
        )
    return [layout for count, layout in sorted(found, key=lambda pair: -pair[0]) if count]


def _layout_by_looks(sample: Sequence[str], lines: list[str], index: IdIndex, name: str) -> Layout:
    """No id was found, so this mostly decides which of the file's ids the refusal shows."""
    if any(_FAIRSEQ_ROW.search(line) for line in sample):
        raise Refusal(
            "fairseq_rows",
            gettext_noop(
                '%(file)s is fairseq output: "(None-12)" names a row of the manifest that was decoded, not '
                "an utterance. Replace each None-N with the id in row N of that .tsv manifest, counting "
                "from 0 after its first line."
            ),
            file=quote(name),
        )
    if all(map(_ID_IN_BRACKETS.search, sample)):
        return lambda: iter([_id_last(lines)])
    for separator in SEPARATORS:
        if 2 * sum(separator in line.partition(" ")[0] for line in sample) > len(sample):
            return partial(_separated, lines, separator, index, name)
    return partial(_kaldi, lines, index, name, _id_first)


def _has_id_cell(line: str, separator: str, index: IdIndex) -> bool:
    cells = (cell.strip(' "') for cell in line.split(separator, MOST_COLUMNS))
    # With the wrong separator, "some words;wavs/a.wav" would pass for an id in a folder.
    return any(
        cell in index.exact or (not _ANY_SEPARATOR.search(cell) and index.knows(cell)) for cell in cells
    )


def _separated(lines: list[str], separator: str, index: IdIndex, name: str) -> Iterator[Entries]:
    if any('"' in line for line in lines):
        try:
            ended = (line + "\n" for line in lines)
            rows = list(csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            pass
        else:
            if len(rows) == len(lines) or not _swallows_a_row(rows, separator, index):
                yield read_table(rows, index, name)
    # Scripts write quotation marks as they come, which CSV's rules refuse or run across lines.
    yield read_table([line.split(separator) for line in lines], index, name)


def _swallows_a_row(rows: list[list[str]], separator: str, index: IdIndex) -> bool:
    """Whether a stray quotation mark has run on into an utterance that the upload need not have."""
    inner_lines = (line for row in rows for cell in row for line in cell.split("\n")[1:])
    return any(
        separator in line and (separator == "\t" or _has_id_cell(line, separator, index))
        for line in inner_lines
    )


def _kaldi(
    lines: list[str], index: IdIndex, name: str, split: Callable[[Sequence[str], IdIndex], Entries]
) -> Iterator[Entries]:
    """All after the id is the text, so a header above it must not name further columns."""
    entries = split(lines, index)
    for place, _ in enumerate(takewhile(lambda id_: not index.knows(id_), entries.ids[:MOST_TITLE_ROWS])):
        names = _TWO_WORD_NAME.sub(r"\1_", lines[place].lstrip("# "))
        header = _MARK_AFTER_ID.sub(" ", names).split(None, MOST_COLUMNS)
        if names_ids(header, 0) and 2 * count_known_names(header) >= len(header):
            if len(header) > 2:
                raise ambiguous_columns(name, header[1:])
            if names_references(header[-1]) or (len(header) == 1 and not any(entries.texts[place + 1 :])):
                raise no_hypothesis_column(name, header)
            entries = Entries(entries.ids[place + 1 :], entries.texts[place + 1 :])
            break
    yield entries


def _id_first(lines: Sequence[str], index: IdIndex) -> Entries:
    ids, texts = [], []
    for line in lines:
        words = line.split(None, index.most_spaces + 1)
        size = min(index.most_spaces + 1, len(words))
        while size > 1 and not index.knows(" ".join(words[:size])):
            size -= 1
        ids.append(" ".join(words[:size]))
        texts.append(" ".join(words[size:]))
    return Entries(ids, texts)


def _id_and_mark(lines: Sequence[str], index: IdIndex) -> Entries:
    """`id: words`, or with a Chinese keyboard's comma. An id may hold such marks too."""

    def parts(line: str) -> tuple[str, str]:
        marks = _MARK_AFTER_ID.finditer(line, 0, LONGEST_ID)
        mark = next((mark for mark in marks if index.knows(line[: mark.start()])), None)
        return (line[: mark.start()], line[mark.end() :]) if mark else (line, "")

    ids, texts = zip(*map(parts, lines), strict=True)
    return Entries(ids, texts)


def _id_last(lines: Sequence[str]) -> Entries:
    matches = list(map(_ID_IN_BRACKETS.search, lines))
    return Entries(
        [match[1] if match else line for line, match in zip(lines, matches, strict=True)],
        [match.string[: match.start()] if match else "" for match in matches],
    )


def _without_speakers(entries: Entries, index: IdIndex) -> Entries:
    def strip(written: str) -> str:
        tails = [written[end.end() :] for end in _SPEAKER_END.finditer(written, 0, LONGEST_SPEAKER)]
        exact = next(filter(index.exact.__contains__, tails), None)
        return exact or next(filter(index.knows, tails), written)

    return Entries(list(map(strip, entries.ids)), entries.texts)
