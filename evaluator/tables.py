"""Writes a table of results as CSV, JSON or LaTeX. Names stay text in each."""

import csv
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import StringIO
from typing import Any

from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import Metric, Scores

GREEK_NAMES = "alpha beta gamma delta epsilon theta lambda mu pi sigma tau phi omega Delta Sigma Omega"
LAST_LATIN_LETTER = "ž"
LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "×": r"$\times$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    "–": "--",
    **{letter: f"$\\{name}$" for letter, name in zip("αβγδεθλμπστφωΔΣΩ", GREEK_NAMES.split(), strict=True)},
}
_LATEX_TRANSLATION = str.maketrans(LATEX_ESCAPES)
SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
LATEX_ARROWS = {"lower": r"\,$\downarrow$", "higher": r"\,$\uparrow$", None: ""}
# What a spreadsheet would run as a formula, or turn into a number or a date.
_NOT_LEFT_AS_TEXT = re.compile(
    r"\s*[=+\-@＝＋－＠].*|[\d\s.,/:%eE-]*\d[\d\s.,/:%eE-]*|true|false"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d+",
    re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True)
class ResultRow:
    name: str
    metrics: Scores
    intervals: Mapping[str, Sequence[float]] = field(default_factory=dict)
    team: str | None = None
    rank: int | None = None
    # What qualifies its scores, by column: its declarations, and a remark.
    details: Mapping[str, str | int] = field(default_factory=dict)

    def label(self, key: str) -> Any:
        return self.details.get(key, getattr(self, key, None))


@dataclass(frozen=True)
class ResultTable:
    columns: Sequence[Metric]
    rows: Sequence[ResultRow]
    caption: str
    # What the scores are of: the protocol, the test set and so on.
    source: Mapping[str, Any]

    @cached_property
    def labels(self) -> list[str]:
        keys = dict.fromkeys(["rank", "name", "team", *(key for row in self.rows for key in row.details)])
        return [key for key in keys if key == "name" or any(row.label(key) is not None for row in self.rows)]

    def has_intervals(self, metric: Metric) -> bool:
        return any(metric.key in row.intervals for row in self.rows)


def declared_details(protocol: AnyProtocol, declarations: Mapping[str, Any]) -> dict[str, str | int]:
    return {
        item.key: declarations[item.key]
        for item in protocol.declarations
        if item.on_board and item.key in declarations
    }


def choose_columns(available: Sequence[Metric], usual: Sequence[str], asked: Sequence[str]) -> list[Metric]:
    by_key = {metric.key: metric for metric in available}
    for key in (key for key in asked if key not in by_key):
        template = gettext_noop("There is no %(name)s %(value)s here. Use one of: %(options)s.")
        raise Refusal("unknown_metric", template, name="column", value=quote(key), options=", ".join(by_key))
    return [by_key[key] for key in dict.fromkeys(asked or usual) if key in by_key] or list(available)


def as_csv(table: ResultTable) -> str:
    """With the mark by which Excel knows UTF-8."""
    writer = csv.writer(text := StringIO())
    ends = {metric.key: ("low", "high") * table.has_intervals(metric) for metric in table.columns}
    writer.writerow(
        [*table.labels, *(name for key in ends for name in (key, *(f"{key}_{end}" for end in ends[key])))]
    )
    for row in table.rows:
        labels = map(row.label, table.labels)
        cells = [
            f"'{cell}" if isinstance(cell, str) and _NOT_LEFT_AS_TEXT.fullmatch(cell) else cell
            for cell in labels
        ]
        for key in ends:
            cells += [row.metrics.get(key), *row.intervals.get(key, [None] * len(ends[key]))]
        writer.writerow(cells)
    return "\ufeff" + text.getvalue()


def as_json(table: ResultTable) -> str:
    keys = [metric.key for metric in table.columns]
    rows = [
        vars(row)
        | {
            "metrics": {key: row.metrics.get(key) for key in keys},
            "intervals": {k: v for k, v in row.intervals.items() if k in keys},
        }
        for row in table.rows
    ]
    judges = {metric.key: metric.judge for metric in table.columns if metric.judge}
    return (
        json.dumps(
            {**table.source, "judges": judges, "columns": keys, "rows": rows}, ensure_ascii=False, indent=1
        )
        + "\n"
    )


def as_latex(table: ResultTable) -> str:
    head = ["System" if key == "name" else key.capitalize() for key in table.labels] + [
        escape_latex(m.label + "*" * m.self_reported) + LATEX_ARROWS[m.better] for m in table.columns
    ]
    figures = zip(*(_latex_column(metric, table.rows) for metric in table.columns), strict=True)
    body = [
        [
            *(escape_latex("–" if row.label(key) is None else str(row.label(key))) for key in table.labels),
            *cells,
        ]
        for row, cells in zip(table.rows, figures, strict=True)
    ]
    alignment = "".join("r" if key == "rank" else "l" for key in table.labels) + "r" * len(table.columns)
    notes = ["Brackets give 95% intervals."] * any(map(table.has_intervals, table.columns))
    notes += [f"{metric.label} is judged by {metric.judge}." for metric in table.columns if metric.judge]
    notes += ["* Self-reported, unless the service ran the entry."] * any(
        m.self_reported for m in table.columns
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape_latex(' '.join([table.caption, *notes]))}}}",
        rf"{SHRINK_TO_FIT}{{\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(head) + r" \\",
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in body),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    is_latin = max("".join(lines)) <= LAST_LATIN_LETTER
    needs = (
        r"% Needs \usepackage{booktabs,graphicx}"
        + r", and for some of its letters XeLaTeX with \usepackage{ctex}" * (not is_latin)
    )
    return "\n".join([needs, *lines]) + "\n"


def escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX_TRANSLATION)


def _latex_column(metric: Metric, rows: Sequence[ResultRow]) -> list[str]:
    values = [value for row in rows if (value := row.metrics.get(metric.key)) is not None]
    best = (
        (min if metric.better == "lower" else max)(values)
        if metric.better and not metric.self_reported and len(values) > 1
        else None
    )
    cells = []
    for row in rows:
        cell = escape_latex(metric.format(value := row.metrics.get(metric.key)))
        cell = rf"\textbf{{{cell}}}" if value is not None and value == best else cell
        if interval := row.intervals.get(metric.key):
            cell += rf" {{\scriptsize [{escape_latex(metric.format_range(interval))}]}}"
        cells.append(cell)
    return cells


# By the suffix of a file's name: its writer and its media type.
FORMATS: dict[str, tuple[Callable[[ResultTable], str], str]] = {
    "csv": (as_csv, "text/csv"),
    "json": (as_json, "application/json"),
    "tex": (as_latex, "application/x-tex"),
}
