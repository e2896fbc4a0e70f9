"""The links between a board's views."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.utils.translation import gettext, gettext_lazy

from evaluator.testset import PRIVATE, PUBLIC
from leaderboard.boards.selection import Selection
from leaderboard.boards.standings import count_standing
from leaderboard.boards.visibility import Viewer, visible_metrics
from leaderboard.challenges.models import BoardState

SPLIT_LABELS = {PUBLIC: gettext_lazy("Public"), PRIVATE: gettext_lazy("Private")}


@dataclass(frozen=True)
class Link:
    label: str
    query: str
    is_current: bool


def navigation(selection: Selection, viewer: Viewer) -> dict[str, Any]:
    here, protocol = selection.view, selection.board.track.protocol
    current = {"round": selection.board.round.slug, "split": here.split, "division": selection.division.key}
    current["version"] = "" if selection.board.state == BoardState.CURRENT else str(selection.board.version)
    implied = {("version", ""), ("split", PUBLIC), ("division", protocol.divisions[0].key)}

    def link(label: str, is_current: bool, changes: dict[str, str]) -> Link:
        parameters = [pair for pair in (current | changes).items() if pair not in implied]
        return Link(label, "?" + urlencode(parameters), is_current)

    visible = [view for view in selection.views if visible_metrics(viewer, view)]
    groups: dict[str, list[Link]] = {}
    for view in visible:
        if view.split == here.split and view.grouping:
            groups.setdefault(view.grouping_title, []).append(link(str(view), view == here, view.filters))
    return {
        "rounds": [
            link(
                board.round.title,
                board.round == selection.board.round,
                {"round": board.round.slug, "split": PUBLIC, "version": ""},
            )
            for board in selection.boards
        ],
        "versions": [
            link(
                gettext("Version %s") % board.version,
                board == selection.board,
                {"version": str(board.version)},
            )
            for board in selection.versions
            if board.state in (BoardState.CURRENT, BoardState.SUPERSEDED)
        ],
        "is_being_rescored": selection.versions[-1].state == BoardState.BUILDING,
        "splits": [
            link(str(SPLIT_LABELS[view.split]), view.split == here.split, {"split": view.split})
            for view in visible
            if not view.grouping
        ],
        "divisions": [
            link(
                gettext(division.label),
                division == selection.division,
                {"division": division.key} | here.filters,
            )
            for division in protocol.divisions
            if division in (selection.division, protocol.divisions[0]) or count_standing(here, division.key)
        ],
        "overall": link(gettext("Overall"), not here.grouping, {}),
        "groupings": list(groups.items()),
        "withheld": sum(view.split == here.split and view.is_withheld for view in selection.views),
    }
