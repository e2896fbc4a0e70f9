from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext

from evaluator.messages import Refusal
from leaderboard.boards.navigation import navigation
from leaderboard.boards.selection import RESERVED_PARAMETERS, select
from leaderboard.boards.standings import standings
from leaderboard.boards.tables import board_table
from leaderboard.boards.visibility import Viewer, visible_metrics
from leaderboard.challenges.lookups import boards_of, find_track
from leaderboard.refusals import Forbidden


def board(request: HttpRequest, challenge: str, track: str) -> HttpResponse:
    found = find_track(request.user, challenge, track)
    viewer = Viewer.of(request.user, found.challenge)
    context: dict[str, Any] = {"challenge": found.challenge, "track": found, "viewer": viewer}
    # Links pick up tracking parameters on their way through mail and chat.
    understood = RESERVED_PARAMETERS.union(*(grouping.fields for grouping in found.groupings))
    try:
        selection = select(found, viewer, {key: request.GET[key] for key in understood & request.GET.keys()})
    except Refusal as refusal:
        status = HTTPStatus.FORBIDDEN if isinstance(refusal, Forbidden) else HTTPStatus.NOT_FOUND
        context["refusal"] = refusal.message.render(gettext)
        context["boards"] = boards = boards_of(found)
        context["takes_submissions"] = any(other.round.state == "open" for other in boards)
        return render(request, "boards/unavailable.html", context, status=status)

    asked = request.GET.get("page", "")[:9]
    page = standings(selection, max(1, int(asked)) if asked.isdecimal() else 1)
    protocol = found.protocol
    declarations = [declaration for declaration in protocol.declarations if declaration.on_board]
    context |= {
        "board": selection.board,
        "selection": selection,
        "page": page,
        "is_organizers_only": not visible_metrics(Viewer(), selection.view),
        "table": board_table(page, viewer, protocol, selection.board.columns, declarations),
        "navigation": navigation(selection, viewer),
        "takes_submissions": any(other.round.state == "open" for other in selection.boards),
    }
    return render(request, "boards/board.html", context)
