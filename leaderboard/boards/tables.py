"""Formats scores for the pages' tables. Templates are slow at this, so they get finished strings."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext

from evaluator.checkpoints.profile import Figure, Profile
from evaluator.declarations import Declaration, Declarations
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import Metric, Scores
from leaderboard.boards.standings import Page, Standing
from leaderboard.boards.visibility import Viewer
from leaderboard.submissions.models import Kind


@dataclass(frozen=True)
class Row:
    rank: str
    name: str
    team: str
    score: str
    cells: list[str]
    kind: str
    remark: str = ""
    url: str = ""
    bar: str = "0"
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
) -> Table:
    ranked = metrics[0]
    all_scores = [row.scores for row in page.rows] + [page.baseline or {}]
    others = [metric for metric in metrics[1:] if any(metric.key in scores for scores in all_scores)]

    def figures(scores: Scores) -> list[str]:
        return [metric.format(scores.get(metric.key)) for metric in (ranked, *others)]

    bars = bar_widths([None if protocol.is_pooled else row.scores[ranked.key] for row in page.rows])
    rows = []
    for row, bar in zip(page.rows, bars, strict=True):
        is_own = viewer.owns(row.team_id)
        score, *cells = figures(row.scores)
        rows.append(
            Row(
                rank=str(row.rank),
                name=row.name,
                team=row.team,
                score=score,
                cells=cells,
                kind="own" if is_own else "",
                remark=gettext(protocol.demotion_note) if row.is_demoted else "",
                url=reverse(
                    "submission" if viewer.is_insider(row.team_id) else "result", args=[row.submission_id]
                ),
                bar=bar,
                declared=[value for _, value in describe_declarations(declarations, row.declarations)],
                date=row.submitted_at.date().isoformat(),
                is_run=row.kind != Kind.OUTPUTS,
                figures=Profile(**row.profile).brief(gettext) if row.profile else (),
            )
        )
    if page.baseline is not None:
        score, *cells = figures(page.baseline)
        baseline = Row(
            "", gettext(protocol.baseline_name), gettext("Baseline, not ranked"), score, cells, "baseline"
        )
        rows.insert(sum(_is_above(row, page.baseline, ranked) for row in page.rows), baseline)
    return Table([ranked, *others], declarations, rows)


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
