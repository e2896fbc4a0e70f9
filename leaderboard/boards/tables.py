"""Formats scores for the pages' tables. Templates are slow at this, so they get finished strings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext

from evaluator.checkpoints.profile import LABELS, Figure, Profile
from evaluator.declarations import Declaration, Declarations
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import Metric, Scores
from evaluator.published import PublishedTable
from leaderboard.boards.arranging import PROFILE_SORTS
from leaderboard.boards.navigation import query_of
from leaderboard.boards.selection import Selection
from leaderboard.boards.standings import Page, Standing
from leaderboard.boards.visibility import Viewer


@dataclass(frozen=True)
class Row:
    rank: str
    name: str
    team: str
    score: str
    # Each with its interval.
    cells: list[tuple[str, str]]
    kind: str
    remark: str = ""
    url: str = ""
    id: str = ""
    interval: str = ""
    # Where the score and its interval's ends lie on the page's scale, once or not at all.
    range: Sequence[Sequence[str]] = ()
    is_tied: bool = False
    declared: Sequence[str] = ()
    date: str = ""
    is_run: bool = False
    figures: Sequence[Figure] = ()


@dataclass(frozen=True)
class Table:
    metrics: Sequence[Metric]
    declarations: Sequence[Declaration]
    rows: list[Row]

    @property
    def has_runs(self) -> bool:
        return any(row.is_run for row in self.rows)

    @property
    def has_self_reported(self) -> bool:
        return any(metric.self_reported for metric in self.metrics)


def board_table(
    page: Page,
    viewer: Viewer,
    protocol: AnyProtocol,
    metrics: Sequence[Metric],
    declarations: Sequence[Declaration],
    earlier_version: int | None = None,
) -> Table:
    ranked = metrics[0]
    all_scores = [row.scores for row in page.rows] + [page.baseline or {}]
    others = [metric for metric in metrics[1:] if any(metric.key in scores for scores in all_scores)]

    def figures(scores: Scores, intervals: Mapping[str, Sequence[float]]) -> list[tuple[str, str]]:
        return [
            (m.format(scores.get(m.key)), m.format_range(intervals.get(m.key))) for m in (ranked, *others)
        ]

    rows = []
    for row, places in zip(
        page.rows, _ranges(page.rows, None if protocol.is_pooled else ranked), strict=True
    ):
        is_own = viewer.owns(row.team_id)
        (score, interval), *cells = figures(row.scores, row.intervals)
        rows.append(
            Row(
                rank=str(row.rank),
                name=row.name,
                team=row.team,
                score=score,
                cells=cells,
                kind="own" if is_own else "",
                remark=gettext(protocol.demotion_note) if row.is_demoted else "",
                url=_address(row, viewer, earlier_version),
                id=str(row.submission_id),
                interval=interval,
                range=[places] if places else (),
                is_tied=row.is_tied,
                declared=[value for _, value in describe_declarations(declarations, row.declarations)],
                date=row.submitted_at.date().isoformat(),
                is_run=row.is_run,
                figures=Profile(**row.profile).brief(gettext) if row.profile else (),
            )
        )
    if page.baseline is not None:
        (score, _), *cells = figures(page.baseline, {})
        baseline = Row(
            "",
            gettext(protocol.baseline_name),
            gettext("Baseline, not ranked"),
            score,
            cells,
            "baseline",
            id=str(page.baseline_id),
        )
        rows.insert(sum(_is_above(row, page.baseline, ranked) for row in page.rows), baseline)
    return Table([ranked, *others], declarations, rows)


def headings(table: Table, selection: Selection) -> dict[str, Any]:
    """The address that sorts by each column: its best first, and when it is sorted so already, the other
    way.
    """
    now = selection.arrangement.get("sort", "rank")

    def heading(key: str, falling: bool = False, of: object = None) -> dict[str, Any]:
        first, other = (f"-{key}", key) if falling else (key, f"-{key}")
        state = {key: "ascending", f"-{key}": "descending"}.get(now) if key != "rank" or now != key else None
        return {
            "of": of,
            "query": query_of(selection, sort=other if now == first else first),
            "sorted": state,
        }

    return {
        "rank": heading("rank"),
        "name": heading("name"),
        "submitted": heading("submitted", falling=True),
        "metrics": [
            heading(m.key, m.better == "higher", m) if m.key in selection.metrics else {"of": m}
            for m in table.metrics
        ],
        "declarations": [heading(item.key, of=item) for item in table.declarations],
        "profile": [heading(key, of=gettext(LABELS[path])) for key, path in PROFILE_SORTS.items()]
        if table.has_runs
        else [],
    }


def printed(table: PublishedTable) -> dict[str, Any]:
    columns = table.columns
    return {
        "table": table,
        "columns": columns,
        "rows": [(name, [m.format(scores[m.key]) for m in columns]) for name, scores in table.rows],
    }


def _address(row: Standing, viewer: Viewer, earlier_version: int | None) -> str:
    if earlier_version:
        return f"{reverse('result', args=[row.submission_id])}?version={earlier_version}"
    return reverse("submission" if viewer.is_insider(row.team_id) else "result", args=[row.submission_id])


def _ranges(rows: Sequence[Standing], metric: Metric | None) -> list[list[str]]:
    if not metric:
        return [[] for _ in rows]
    points = [
        (score := row.scores[metric.key] or 0, *row.intervals.get(metric.key, (score, score))) for row in rows
    ]
    least, most = min(map(min, points), default=0), max(map(max, points), default=0)
    return [
        [f"{100 * (value - least) / (most - least) if most > least else 50:.1f}%" for value in point]
        for point in points
    ]


def _is_above(row: Standing, baseline: Scores, ranked: Metric) -> bool:
    own, other = row.scores[ranked.key], baseline.get(ranked.key)
    if own is None or other is None:
        return not row.is_demoted
    return own < other if ranked.better == "lower" else own > other


def bar_widths(values: Sequence[float | None]) -> list[str]:
    """From zero, in percent of the largest."""
    largest = max((value or 0 for value in values), default=0)
    return [f"{100 * value / largest:.1f}%" if value and value > 0 else "0" for value in values]


def describe_declarations(known: Sequence[Declaration], declared: Declarations) -> list[tuple[str, str]]:
    return [(gettext(item.label), gettext(item.choices[declared[item.key]])) for item in known]
