"""Rows of cells, with or without a header, an index column or title rows."""

import re
from collections.abc import Sequence
from itertools import takewhile

from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers.ids import IdIndex
from evaluator.readers.transcripts.columns import (
    MOST_COLUMNS,
    Row,
    ambiguous_columns,
    cells_of,
    choose_id_column,
    choose_text_column,
    count_known_names,
    names_ids,
)
from evaluator.readers.transcripts.entries import Entries, spread

MOST_TITLE_ROWS = 30
SHARE_THAT_MAKES_A_COLUMN = 0.5
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
SPREADSHEET_ERRORS = frozenset(("#NAME?", "#VALUE!", "#REF!", "#N/A", "#ERROR!"))


def read_table(rows: Sequence[Row], index: IdIndex, name: str) -> Entries:
    entries = _read_rows(*_take_header([row for row in rows if any(map(str.strip, row))], index), index, name)
    for id_, text in zip(entries.ids, entries.texts, strict=True):
        if text in SPREADSHEET_ERRORS and index.knows(id_):
            raise Refusal(
                "error_cell",
                gettext_noop(
                    "In %(file)s, the spreadsheet took the hypothesis of %(id)s for a formula, and left "
                    "%(error)s. Format that column as text and fill it again."
                ),
                file=quote(name),
                id=quote(id_),
                error=text,
            )
    return entries


def _read_rows(header: Row, rows: Sequence[Row], index: IdIndex, name: str) -> Entries:
    sample = spread(rows)
    id_column = choose_id_column(header, sample, index)
    ids = cells_of(rows, id_column)
    sample = [row for row in sample if id_column < len(row) and index.knows(row[id_column])] or sample

    if (
        header
        and not names_ids(header, id_column)
        and names_ids(header, id_column - 1)
        and all(len(row) == len(header) + 1 for row in sample)
    ):
        header = ["", *header]  # R gives its column of row numbers no name, not even an empty one.
    if not header and _text_runs_to_line_end(sample, id_column):
        return Entries(ids, [" ".join(row[id_column + 1 :]) for row in rows])
    text_column = choose_text_column(header, sample, id_column, name)
    texts = cells_of(rows, text_column)
    if names_ids(header, id_column) and not index.knows(header[id_column]) and header[id_column] in ids:
        # Files that were joined may each have their own order of columns.
        titles = {text for id_, text in zip(ids, texts, strict=True) if id_ == header[id_column]}
        if len(titles := titles | {header[text_column]}) > 1:
            raise ambiguous_columns(name, sorted(titles))
    width = len(header) or max(map(len, sample), default=0)
    padded_width = max(width, min(map(len, sample), default=0))
    for place, row in enumerate(rows):
        if len(row) > width and (len(row) > padded_width or any(row[max(width, text_column + 1) :])):
            if text_column != id_column + 1 or any(header[text_column + 1 :]):
                raise _too_many_cells(name, ids[place])
            texts[place] = " ".join(row[text_column:])
    return Entries(ids, texts)


def _take_header(rows: Sequence[Row], index: IdIndex) -> tuple[Row, Sequence[Row]]:
    above_data = list(
        takewhile(lambda row: not any(map(index.knows, row[:MOST_COLUMNS])), rows[:MOST_TITLE_ROWS])
    )
    names, place = max(((count_known_names(row), n) for n, row in enumerate(above_data)), default=(0, 0))
    return (rows[place], rows[place + 1 :]) if names else ((), rows)


def _text_runs_to_line_end(sample: Sequence[Row], id_column: int) -> bool:
    """Whether further cells are only separators that a script left unquoted inside the text."""
    wide = [row for row in sample if len(row) > id_column + 2]
    if not wide or not any(len(row) == id_column + 2 for row in sample):
        return False
    if all(_DECIMAL.fullmatch(row[-1].strip()) for row in wide):
        return False
    return len(set(map(len, wide))) > 1 or len(wide) <= SHARE_THAT_MAKES_A_COLUMN * len(sample)


def _too_many_cells(name: str, id_: str) -> Refusal:
    return Refusal(
        "too_many_cells",
        gettext_noop(
            "In %(file)s, the row of %(id)s has more cells than the table has columns. "
            "Put text that holds the separator in double quotes."
        ),
        file=quote(name),
        id=quote(id_),
    )
