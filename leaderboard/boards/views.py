from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Concatenate

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext

from evaluator.messages import Refusal
from evaluator.published import TABLES, tables_for
from leaderboard.boards.navigation import query_of, tab_context
from leaderboard.boards.selection import RESERVED_PARAMETERS, Selection, select
from leaderboard.boards.standings import standings
from leaderboard.boards.tables import board_table, headings, printed
from leaderboard.boards.visibility import Viewer, visible_metrics, why_no_statistics
from leaderboard.challenges.lookups import boards_of, find_track
from leaderboard.challenges.models import BoardState
from leaderboard.pages import number_in
from leaderboard.refusals import Forbidden


def on_a_board(
    view: Callable[Concatenate[HttpRequest, Selection, ...], HttpResponse],
) -> Callable[..., HttpResponse]:
    """Gives the view the part of the board that the address names, if this viewer may see it."""

    @wraps(view)
    def selecting(request: HttpRequest, challenge: str, track: str, **parts: str) -> HttpResponse:
        found = find_track(request.user, challenge, track)
        # Links pick up tracking parameters on their way through mail and chat.
        understood = RESERVED_PARAMETERS.union(*(grouping.fields for grouping in found.groupings))
        parameters = {key: request.GET[key] for key in understood & request.GET.keys()}
        try:
            return view(request, select(found, Viewer.of(request.user, found.challenge), parameters), **parts)
        except Refusal as refusal:
            context = {
                "challenge": found.challenge,
                "track": found,
                "refusal": refusal.message.render(gettext),
                "boards": (boards := boards_of(found)),
                "takes_submissions": any(other.round.state == "open" for other in boards),
            }
            status = HTTPStatus.FORBIDDEN if isinstance(refusal, Forbidden) else HTTPStatus.NOT_FOUND
            return render(request, "boards/unavailable.html", context, status=status)

    return selecting


@on_a_board
def board(request: HttpRequest, selection: Selection) -> HttpResponse:
    shown, viewer = selection.board, selection.viewer
    track, protocol = shown.track, shown.track.protocol
    page = standings(selection, max(1, number_in(request.GET, "page")))
    declarations = [declaration for declaration in protocol.declarations if declaration.on_board]
    table, obstacle = (
        board_table(
            page,
            viewer,
            protocol,
            shown.columns,
            declarations,
            None if shown.state == BoardState.CURRENT else shown.version,
        ),
        why_no_statistics(viewer, selection.view),
    )
    context = tab_context(selection) | {
        "viewer": viewer,
        "page": page,
        "table": table,
        "headings": headings(table, selection),
        "versus_leader": f"{reverse('compare')}{query_of(selection)}&entry={page.leader_id}&entry=",
        "no_statistics": obstacle and obstacle.render(gettext),
        "is_organizers_only": not visible_metrics(Viewer(), selection.view),
        "takes_submissions": any(other.round.state == "open" for other in selection.boards),
        "reported": list(map(printed, tables_for(protocol.name))) if track.shows_reported else [],
    }
    return render(request, "boards/board.html", context)


def published(request: HttpRequest) -> HttpResponse:
    return render(request, "boards/published.html", {"reported": list(map(printed, TABLES))})
