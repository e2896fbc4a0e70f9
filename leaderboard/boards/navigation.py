"""The links between a board's views. Each view has an address of its own."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.utils.translation import gettext, gettext_lazy

from evaluator.testset import PRIVATE, PUBLIC
from leaderboard.boards.arranging import filters_of
from leaderboard.boards.models import WHOLE
from leaderboard.boards.selection import Selection
from leaderboard.boards.standings import count_standing
from leaderboard.boards.visibility import visible_metrics
from leaderboard.challenges.models import BoardState

SPLIT_LABELS = {PUBLIC: gettext_lazy("Public"), PRIVATE: gettext_lazy("Private")}


@dataclass(frozen=True)
class Link:
    label: str
    query: str
    is_current: bool


def parameters_of(selection: Selection, **changes: str) -> dict[str, str]:
    """Without those that go without saying."""
    board = selection.board
    current = {
        "round": board.round.slug,
        "version": "" if board.state == BoardState.CURRENT else str(board.version),
        "split": selection.view.split,
        "division": selection.division.key,
        **selection.view.filters,
        **selection.arrangement,
    }
    implied = {("split", PUBLIC), ("division", board.track.protocol.divisions[0].key), ("sort", "rank")}
    return {key: value for key, value in (current | changes).items() if value and (key, value) not in implied}


def query_of(selection: Selection, **changes: str) -> str:
    return "?" + urlencode(parameters_of(selection, **changes))


def tab_context(selection: Selection) -> dict[str, Any]:
    """What the ranking, the charts and the export page all show."""
    board = selection.board
    return {
        "challenge": board.track.challenge,
        "track": board.track,
        "board": board,
        "selection": selection,
        "navigation": _navigation(selection),
    }


def _navigation(selection: Selection) -> dict[str, Any]:
    here, board, protocol = selection.view, selection.board, selection.board.track.protocol
    ungrouped = dict.fromkeys(here.filters, "")

    def link(label: object, is_current: bool, changes: dict[str, str]) -> Link:
        return Link(str(label), query_of(selection, **changes), is_current)

    visible = [view for view in selection.views if visible_metrics(selection.viewer, view)]
    groups: dict[str, list[Link]] = {}
    for view in visible:
        if view.split == here.split and view.grouping:
            groups.setdefault(view.grouping_title, []).append(
                link(view, view == here, ungrouped | view.filters)
            )
    elsewhere = ungrouped | {"sort": "", "version": ""}
    return {
        "rounds": [
            link(
                other.round.title,
                other.round == board.round,
                elsewhere | {"round": other.round.slug, "split": PUBLIC},
            )
            for other in selection.boards
        ],
        "versions": [
            link(
                gettext("Version %s") % other.version,
                other == board,
                elsewhere | {"version": str(other.version)},
            )
            for other in selection.versions
            if other.state in WHOLE
        ],
        "splits": [
            link(SPLIT_LABELS[view.split], view.split == here.split, ungrouped | {"split": view.split})
            for view in visible
            if not view.grouping
        ],
        "divisions": [
            link(gettext(division.label), division == selection.division, {"division": division.key})
            for division in protocol.divisions
            if division in (selection.division, protocol.divisions[0]) or count_standing(here, division.key)
        ],
        "overall": link(gettext("Overall"), not here.grouping, ungrouped),
        "groupings": list(groups.items()),
        "filters": [
            {
                "title": found.title,
                "chosen": found.options[chosen][0] if (chosen := selection.arrangement.get(name, "")) else "",
                "links": [
                    link(gettext("All"), not chosen, {name: ""}),
                    *(
                        link(label, value == chosen, {name: value})
                        for value, (label, _) in found.options.items()
                    ),
                ],
            }
            for name, found in filters_of(protocol).items()
            if name == "training" or board.track.stored_rules
        ],
        "query": query_of(selection),
        "parameters": parameters_of(selection),
        "is_being_rescored": selection.versions[-1].state == BoardState.BUILDING,
        "withheld": sum(view.split == here.split and view.is_withheld for view in selection.views),
    }
