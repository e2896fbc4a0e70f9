from http import HTTPStatus
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache

from evaluator.messages import Refusal
from leaderboard.challenges.lookups import board_in_round, boards_of, find_track
from leaderboard.challenges.models import Board
from leaderboard.inputs import package
from leaderboard.pages import user_of


@login_required
@never_cache
def inputs(request: HttpRequest, challenge: str, track: str) -> HttpResponse | StreamingHttpResponse:
    found = find_track(request.user, challenge, track)
    context: dict[str, Any] = {"challenge": found.challenge, "track": found, "boards": boards_of(found)}
    try:
        context["board"] = board = board_in_round(found, request.GET.get("round", ""))
        package.require_access(user_of(request), board)
    except Refusal as refusal:
        context["obstacle"] = refusal.message.render(gettext)
        return render(request, "inputs/inputs.html", context, status=HTTPStatus.FORBIDDEN)
    if wanted := request.GET.get("download"):
        return download(request, board, wanted != "ids")
    context |= {"size": len(package.offered(board)), "media": package.media_fields(board)}
    return render(request, "inputs/inputs.html", context)


def download(request: HttpRequest, board: Board, with_media: bool) -> StreamingHttpResponse:
    name = f"{board.track.challenge.slug}-{board.track.slug}-{board.round.slug}.tar"
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return StreamingHttpResponse(package.archive(board, with_media), "application/x-tar", headers=headers)
