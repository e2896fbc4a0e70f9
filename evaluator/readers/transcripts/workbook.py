"""Excel workbooks."""

import warnings
from datetime import date, time, timedelta
from io import BytesIO
from typing import Any

from evaluator.limits import Limits
from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers.archives import damaged, open_zip
from evaluator.readers.ids import IdIndex
from evaluator.readers.text import other_format
from evaluator.readers.transcripts.columns import MOST_COLUMNS
from evaluator.readers.transcripts.entries import Entries, spread
from evaluator.readers.transcripts.tables import read_table
from evaluator.readers.uploads import XLSX_MEMBER

Sheet = list[list[Any]]

MOST_SHEETS = 50
CELLS_THAT_COUNT_AS_A_ROW = 2


class _DateCell(str):
    """What the spreadsheet made of text such as "may 5". The words themselves are gone."""


def read_workbook(data: bytes, index: IdIndex, name: str, limits: Limits) -> Entries:
    try:
        archive = open_zip(BytesIO(data), name, limits)
        limits.check_transcript_size(sum(entry.file_size for entry in archive.infolist()))
        if XLSX_MEMBER not in archive.namelist():
            raise other_format(name)
        with archive.open(XLSX_MEMBER) as contents:
            if contents.read(archive.getinfo(XLSX_MEMBER).file_size).count(b"sheetId") > MOST_SHEETS:
                template = gettext_noop(
                    "%(file)s has over %(limit)s sheets. Keep the one with the hypotheses."
                )
                raise Refusal("several_sheets", template, file=quote(name), limit=MOST_SHEETS)
        sheets = {title: _as_text(sheet) for title, sheet in _read_sheets(data, limits).items()}
    except Refusal:
        raise
    except Exception:  # openpyxl has no error class for a damaged file: it raises whatever it runs into.
        raise damaged(name) from None

    with_ids = [
        title for title, rows in sheets.items() if any(index.knows(c) for row in spread(rows) for c in row)
    ]
    if len(with_ids) > 1:
        raise Refusal(
            "several_sheets",
            gettext_noop("In %(file)s, the sheets %(first)s and %(second)s both hold ids. Keep one of them."),
            file=quote(name),
            first=quote(with_ids[0]),
            second=quote(with_ids[1]),
        )
    rows = sheets[with_ids[0]] if with_ids else max(sheets.values(), key=len, default=[])
    entries = read_table(rows, index, name)
    for id_, text in zip(entries.ids, entries.texts, strict=True):
        if isinstance(text, _DateCell):
            raise Refusal(
                "date_cell",
                gettext_noop(
                    "In %(file)s, the spreadsheet turned the hypothesis of %(id)s into a date or time. "
                    "Format that column as text and fill it again."
                ),
                file=quote(name),
                id=quote(id_),
            )
    return entries


def _read_sheets(data: bytes, limits: Limits) -> dict[str, Sheet]:
    sheets = _load(data, limits, computed=False)
    if any(_is_formula(cell) for sheet in sheets.values() for row in sheet for cell in row):
        # A formula has a stored value, unless it is only text that began with "=" when a script wrote it.
        for title, computed in _load(data, limits, computed=True).items():
            for number, values in enumerate(computed):
                row = sheets[title][number]
                row[: len(values)] = [c if v is None else v for c, v in zip(row, values, strict=False)]
    return sheets


def _is_formula(cell: Any) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else hasattr(cell, "ref")


def _load(data: bytes, limits: Limits, computed: bool) -> dict[str, Sheet]:
    from openpyxl import load_workbook

    # Sheets can share their rows, and cells their text, so the file's size bounds neither.
    rows = cells = characters = 0
    sheets: dict[str, Sheet] = {}
    with warnings.catch_warnings(action="ignore"):
        sheet: Any
        for sheet in load_workbook(BytesIO(data), read_only=True, data_only=computed).worksheets:
            sheet.reset_dimensions()  # The size that a sheet states is often wrong.
            kept = sheets[sheet.title] = []
            for row in sheet.iter_rows(values_only=True):
                rows, cells = rows + 1, cells + len(row)
                characters += sum(len(cell) for cell in row if type(cell) is str)
                limits.check_row_count(max(rows, cells // CELLS_THAT_COUNT_AS_A_ROW))
                limits.check_transcript_size(characters)
                kept.append(list(row[:MOST_COLUMNS]))
    return sheets


def _as_text(sheet: Sheet) -> list[list[str]]:
    rows = [row for row in sheet if any(cell is not None for cell in row)]
    width = max(map(len, rows), default=0)
    return [[*map(_cell_text, row), *[""] * (width - len(row))] for row in rows]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, date | time | timedelta):
        return _DateCell(cell)
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)
