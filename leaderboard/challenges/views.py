from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext

from evaluator.testset import PRIVATE
from leaderboard.boards.selection import select
from leaderboard.boards.standings import standings
from leaderboard.boards.tables import board_table
from leaderboard.boards.visibility import Viewer
from leaderboard.challenges.lookups import board_in_round, challenges_for, find_challenge
from leaderboard.challenges.models import Challenge, Track
from leaderboard.pages import user_of
from leaderboard.refusals import Forbidden
from leaderboard.teams.registering import obstacle

LEADERS_ON_HOME = 3
LEADERS_ON_OVERVIEW = 5


def home(request: HttpRequest) -> HttpResponse:
    challenges = [
        {
            "challenge": challenge,
            "cards": _track_cards(challenge, Viewer.of(request.user, challenge), LEADERS_ON_HOME),
        }
        for challenge in challenges_for(request.user)
        .order_by("is_demo", "-created_at")
        .prefetch_related("tracks")
    ]
    return render(request, "challenges/home.html", {"challenges": challenges})


def overview(request: HttpRequest, challenge: str) -> HttpResponse:
    found = find_challenge(request.user, challenge)
    cards = _track_cards(found, Viewer.of(request.user, found), LEADERS_ON_OVERVIEW)
    has_gate = found.terms_sha256 or found.needs_approval
    must_join = has_gate and (not request.user.is_authenticated or obstacle(user_of(request), found))
    context = {"challenge": found, "cards": cards, "must_join": must_join}
    return render(request, "challenges/overview.html", context)


def page(request: HttpRequest, challenge: str, slug: str) -> HttpResponse:
    found = find_challenge(request.user, challenge)
    return render(
        request,
        "challenges/page.html",
        {"challenge": found, "shown": get_object_or_404(found.pages, slug=slug)},
    )


def _track_cards(challenge: Challenge, viewer: Viewer, leaders: int) -> list[dict[str, Any]]:
    return [_track_card(track, viewer, leaders) for track in challenge.tracks.all()]


def _track_card(track: Track, viewer: Viewer, leaders: int) -> dict[str, Any]:
    try:
        selection = select(track, viewer, {})
    except Forbidden as refusal:
        return {
            "track": track,
            "board": board_in_round(track, ""),
            "refusal": refusal.message.render(gettext),
        }
    board = selection.board
    if board.round.revealed and PRIVATE in board.test_set.split_sizes:
        with suppress(Forbidden):
            selection = select(track, viewer, {"split": PRIVATE})
    page = standings(selection, 1, leaders, with_marks=False)
    table = board_table(replace(page, baseline=None), viewer, track.protocol, [track.protocol.ranked], ())
    return {
        "track": track,
        "board": board,
        "page": page,
        "table": table,
        "is_final": selection.view.split == PRIVATE,
    }
