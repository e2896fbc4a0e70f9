"""Reads which round, split, division and group a request asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import OrderBy, Q
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal, quote, quote_first
from evaluator.protocols.base import Division
from evaluator.testset import PUBLIC
from leaderboard.boards.arranging import FILTER_NAMES, filters_of, order_by, sort_keys
from leaderboard.boards.models import WHOLE, View
from leaderboard.boards.visibility import Viewer, visible_metrics
from leaderboard.challenges.lookups import latest_opened, versions_of
from leaderboard.challenges.models import Board, BoardState, Track
from leaderboard.refusals import Forbidden

Option = TypeVar("Option")

RESERVED_PARAMETERS = frozenset(
    (
        "round",
        "split",
        "division",
        "version",
        "page",
        "page_size",
        "format",
        "sort",
        "entry",
        "column",
        *FILTER_NAMES,
    )
)


@dataclass(frozen=True)
class Selection:
    board: Board
    view: View
    division: Division
    metrics: list[str]
    boards: Sequence[Board]
    views: Sequence[View]
    viewer: Viewer
    # Every version of this round's board.
    versions: Sequence[Board]
    # The sort and the filters, as the address has them and as the database takes them.
    arrangement: dict[str, str]
    filters: Q
    order: list[OrderBy]


def select(track: Track, viewer: Viewer, parameters: Mapping[str, str]) -> Selection:
    def asked(name: str, options: Mapping[str, Option], default: str) -> Option:
        return choose(name, options, parameters.get(name) or default)

    every = versions_of(track)
    boards = [board for board in every if board.state == BoardState.CURRENT]
    current = asked("round", {b.round.slug: b for b in boards}, latest_opened(boards).round.slug)
    shown = (*WHOLE, *[BoardState.BUILDING] * viewer.is_organizer)
    versions = [board for board in every if board.round_id == current.round_id]
    board = asked("version", {str(b.version): b for b in versions if b.state in shown}, str(current.version))
    divisions = {division.key: division for division in track.protocol.divisions}
    division = asked("division", divisions, next(iter(divisions)))

    views = list(board.views.all())
    view = asked("split", {view.split: view for view in views if not view.grouping}, PUBLIC)
    if not visible_metrics(viewer, view):
        blind = gettext_noop("This round is blind: its scores are hidden until the organizers reveal them.")
        private = gettext_noop("The private split is hidden until the organizers reveal it.")
        raise Forbidden("split_hidden", blind if board.round.blind else private)
    if filters := {key: value for key, value in parameters.items() if key not in RESERVED_PARAMETERS}:
        view = _find_group([other for other in views if other.split == view.split], filters, track)
    if not (metrics := visible_metrics(viewer, view)):
        template = gettext_noop(
            "This group is not shown, because it would give away scores on fewer than %(size)s utterances."
        )
        raise Forbidden("group_withheld", template, size=track.min_group_size)
    arrangement = {name: parameters[name] for name in ("sort", *FILTER_NAMES) if parameters.get(name)}
    offered = filters_of(track.protocol) if arrangement else {}
    passing = [
        choose(name, offered[name].options if name in offered else {}, arrangement[name])[1]
        for name in FILTER_NAMES
        if name in arrangement
    ]
    sort = arrangement.get("sort", "rank")
    choose("sort", dict.fromkeys(sort_keys(track.protocol, metrics)), sort.removeprefix("-"))
    return Selection(
        board,
        view,
        division,
        metrics,
        boards,
        views,
        viewer,
        versions,
        arrangement,
        Q(*passing),
        order_by(sort, track.protocol),
    )


def choose(name: str, options: Mapping[str, Option], value: str) -> Option:
    if value not in options:
        template = gettext_noop("There is no %(name)s %(value)s here. Use one of: %(options)s.")
        if not options:
            template = gettext_noop("This board has no %(name)s filter. Leave it out.")
        raise Refusal(f"unknown_{name}", template, name=name, value=quote(value), options=", ".join(options))
    return options[value]


def _find_group(views: Sequence[View], filters: dict[str, str], track: Track) -> View:
    for view in views:
        if view.filters == filters:
            return view
    asked = quote_first(f"{key}={value}" for key, value in filters.items())
    if alike := [view for view in views if view.filters.keys() == filters.keys() and not view.is_withheld]:
        template = gettext_noop("This board has no group %(asked)s. Its groups include: %(groups)s.")
        raise Refusal("unknown_group", template, asked=asked, groups=quote_first(map(str, alike)))
    template = gettext_noop("This board has no group %(asked)s. It groups by: %(groupings)s.")
    raise Refusal("unknown_group", template, asked=asked, groupings=quote_first(track.groups) or "–")
