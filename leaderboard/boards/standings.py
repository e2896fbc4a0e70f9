"""A page of a board, in the same few queries however many teams there are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from math import ceil
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext

from evaluator.declarations import Declarations
from evaluator.protocols.base import Scores
from evaluator.statistics.ranks import shared_ranks
from leaderboard.boards.models import Aggregate, View
from leaderboard.boards.selection import Selection

PAGE_SIZE = 50
# In the order of Standing's last fields.
ENTRY_FIELDS = (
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
)


@dataclass(frozen=True)
class Standing:
    rank: int
    scores: Scores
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


@dataclass(frozen=True)
class Page:
    rows: list[Standing]
    count: int
    number: int
    size: int
    baseline: Scores | None

    @property
    def last_number(self) -> int:
        return max(1, ceil(self.count / self.size))

    @property
    def previous_number(self) -> int | None:
        return min(self.number - 1, self.last_number) or None

    @property
    def next_number(self) -> int | None:
        return self.number + 1 if self.number < self.last_number else None


def standings(selection: Selection, number: int = 1, size: int = PAGE_SIZE) -> Page:
    view, division, offset = selection.view, selection.division.key, (number - 1) * size
    count = count_standing(view, division)
    baseline = _baseline(selection)
    if offset >= count:
        return Page([], count, number, size, baseline)

    order = ("sort_value", "submitted_at", "id")
    on_page = _standing(view, division).order_by(*order).values("id")[offset : offset + size]
    entries = Aggregate.objects.filter(id__in=on_page).order_by(*order)
    found: list[Any] = list(entries.values_list("sort_value", "scores", "pool_value", *ENTRY_FIELDS))
    values = [row[0] for row in found]
    ranks = shared_ranks(values, offset, rank_of(view, division, values[0]) if offset else 1)
    rows = [
        Standing(rank, shown_scores(scores, pool_value, selection.metrics), *entry)
        for rank, (_, scores, pool_value, *entry) in zip(ranks, found, strict=True)
    ]
    sees_team = selection.viewer.sees_team_of
    rows = [
        row if sees_team(row.team_id, row.visibility) else replace(row, team=gettext("Anonymous"))
        for row in rows
    ]
    return Page(rows, count, number, size, baseline)


def shown_scores(scores: Scores, pool_value: float | None, visible: Sequence[str]) -> Scores:
    """A value in a pool is the ranked metric, which comes first."""
    shown = {key: scores[key] for key in visible if key in scores}
    return shown if pool_value is None else {visible[0]: pool_value} | shown


def _baseline(selection: Selection) -> Scores | None:
    if not selection.board.track.protocol.baseline_name:
        return None
    found = selection.view.aggregates.filter(team=None).values_list("scores", flat=True)[:1]
    return shown_scores(found[0], None, selection.metrics) if found else None


def count_standing(view: View, division: str) -> int:
    return _standing(view, division).count()


def rank_of(view: View, division: str, sort_value: float | None) -> int:
    return 1 + _standing(view, division).filter(sort_value__lt=sort_value).count()


def _standing(view: View, division: str) -> QuerySet[Aggregate]:
    return Aggregate.objects.filter(view=view, division=division, is_standing=True)
