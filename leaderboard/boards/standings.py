"""A page of a board, in the same few queries however many teams there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from typing import Any

from django.db.models import QuerySet, Window
from django.db.models.functions import Rank
from django.utils.translation import gettext

from evaluator.declarations import Declarations
from evaluator.protocols.base import Scores
from evaluator.statistics.ranks import shared_ranks
from leaderboard.boards.marks import tied_with
from leaderboard.boards.models import Aggregate, View
from leaderboard.boards.selection import Selection
from leaderboard.boards.visibility import why_no_statistics
from leaderboard.submissions.models import Kind

PAGE_SIZE = 50
BY_RANK = ("sort_value", "submitted_at", "id")
# In the order of Standing's first fields.
ENTRY_FIELDS = (
    "id",
    "sort_value",
    "submission",
    "submission__name",
    "team",
    "team__name",
    "submission__declarations",
    "submitted_at",
    "is_demoted",
    "submission__kind",
    "submission__profile",
    "submission__visibility",
    "scores",
    "intervals",
    "pool_value",
)


@dataclass
class Standing:
    aggregate_id: int
    sort_value: float
    submission_id: int
    name: str
    team_id: int
    team: str
    declarations: Declarations
    submitted_at: datetime
    is_demoted: bool
    kind: str
    profile: dict[str, Any] | None
    visibility: str
    scores: Scores
    intervals: dict[str, list[float]]
    # 0 for an entry that does not stand.
    rank: int = 0
    is_tied: bool = False

    @property
    def is_run(self) -> bool:
        return self.kind != Kind.OUTPUTS


@dataclass(frozen=True)
class Page:
    rows: list[Standing]
    count: int
    number: int
    size: int
    baseline: Scores | None
    baseline_id: int | None
    leader_id: int | None = None

    @property
    def last_number(self) -> int:
        return max(1, ceil(self.count / self.size))

    @property
    def previous_number(self) -> int | None:
        return min(self.number - 1, self.last_number) or None

    @property
    def next_number(self) -> int | None:
        return self.number + 1 if self.number < self.last_number else None


def standings(selection: Selection, number: int = 1, size: int = PAGE_SIZE, with_marks: bool = True) -> Page:
    """Ranks are among the rows that pass the filters, and stay with them however they are sorted."""
    standing, offset = standing_in(selection), (number - 1) * size
    count, baseline = standing.count(), _baseline(selection)
    if offset >= count:
        return Page([], count, number, size, *baseline)
    rows = (_sorted if selection.order else _by_rank)(selection, standing, offset, size)
    if not with_marks or not rows:
        return Page(rows, count, number, size, *baseline)

    is_on_top = not offset and not selection.order
    leader = (
        (rows[0].aggregate_id, rows[0].submission_id)
        if is_on_top
        else standing.order_by(*BY_RANK).values_list("id", "submission").first()
    )
    if leader and not (
        selection.board.track.protocol.is_pooled or why_no_statistics(selection.viewer, selection.view)
    ):
        tied = tied_with(leader[0], [row.aggregate_id for row in rows], selection.view)
        for row in rows:
            row.is_tied = row.aggregate_id in tied
    return Page(rows, count, number, size, *baseline, leader[1] if leader else None)


def standing_in(selection: Selection) -> QuerySet[Aggregate]:
    return _standing(selection.view, selection.division.key).filter(selection.filters)


def read_standings(selection: Selection, aggregates: QuerySet[Aggregate]) -> list[Standing]:
    viewer, rows = selection.viewer, []
    has_intervals = not why_no_statistics(viewer, selection.view)
    found: list[Any] = list(aggregates.values_list(*ENTRY_FIELDS))
    for *entry, pool_value in found:
        rows.append(row := Standing(*entry))
        row.scores = shown_scores(row.scores, pool_value, selection.metrics)
        row.intervals = row.intervals if has_intervals else {}
        if not viewer.sees_team_of(row.team_id, row.visibility):
            row.team = gettext("Anonymous")
    return rows


def shown_scores(scores: Scores, pool_value: float | None, visible: Sequence[str]) -> Scores:
    """A value in a pool is the ranked metric, which comes first."""
    shown = {key: scores[key] for key in visible if key in scores}
    return shown if pool_value is None else {visible[0]: pool_value} | shown


def count_standing(view: View, division: str) -> int:
    return _standing(view, division).count()


def rank_of(view: View, division: str, sort_value: float | None) -> int:
    return 1 + _standing(view, division).filter(sort_value__lt=sort_value).count()


def _by_rank(selection: Selection, standing: QuerySet[Aggregate], offset: int, size: int) -> list[Standing]:
    on_page = standing.order_by(*BY_RANK).values("id")[offset : offset + size]
    rows = read_standings(selection, Aggregate.objects.filter(id__in=on_page).order_by(*BY_RANK))
    first = 1 + standing.filter(sort_value__lt=rows[0].sort_value).count() if offset and rows else 1
    for row, rank in zip(rows, shared_ranks([row.sort_value for row in rows], offset, first), strict=True):
        row.rank = rank
    return rows


def _sorted(selection: Selection, standing: QuerySet[Aggregate], offset: int, size: int) -> list[Standing]:
    ranked = standing.annotate(rank=Window(Rank(), order_by="sort_value")).order_by(
        *selection.order, *BY_RANK
    )
    ranks = dict(ranked.values_list("id", "rank")[offset : offset + size])
    by_id = {
        row.aggregate_id: row for row in read_standings(selection, Aggregate.objects.filter(id__in=ranks))
    }
    for id_, row in by_id.items():
        row.rank = ranks[id_]
    return [by_id[id_] for id_ in ranks if id_ in by_id]


def _baseline(selection: Selection) -> tuple[Scores | None, int | None]:
    has_one = selection.board.track.protocol.baseline_name
    found = (
        selection.view.aggregates.filter(team=None).values_list("scores", "submission")[:1] if has_one else []
    )
    return next(((shown_scores(scores, None, selection.metrics), id_) for scores, id_ in found), (None, None))


def _standing(view: View, division: str) -> QuerySet[Aggregate]:
    return Aggregate.objects.filter(view=view, division=division, is_standing=True)
