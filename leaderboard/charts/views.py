import hashlib

from django.core.cache import caches
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from evaluator.charts import Chart, draw
from evaluator.pictures import PICTURES, Picture
from evaluator.testset import PUBLIC
from leaderboard.boards.navigation import tab_context
from leaderboard.boards.selection import Selection
from leaderboard.boards.views import on_a_board
from leaderboard.charts.subjects import board_scene, entry_scene
from leaderboard.submissions.finding import find_result


@on_a_board
def page(request: HttpRequest, selection: Selection) -> HttpResponse:
    of_leaders = board_scene(selection, PICTURES["speakers"])
    pictures = [
        p for p in PICTURES.values() if p.make(board_scene(selection, p) if p.is_of_field else of_leaders)
    ]
    return render(request, "charts/page.html", tab_context(selection) | {"pictures": pictures})


@never_cache
@on_a_board
def of_board(request: HttpRequest, selection: Selection, name: str) -> HttpResponse:
    return _svg((picture := _picture(name)).make(board_scene(selection, picture)))


@never_cache
def of_entry(request: HttpRequest, id: int, name: str) -> HttpResponse:
    outcome = find_result(request.user, id, request.GET.get("version", ""))
    if not (part := outcome.overall(request.GET.get("split", PUBLIC))):
        raise Http404
    return _svg(_picture(name).make(entry_scene(outcome, part.view)))


def _picture(name: str) -> Picture:
    if name not in PICTURES:
        raise Http404
    return PICTURES[name]


def _svg(chart: Chart | None) -> HttpResponse:
    """Kept under the hash of what it shows, so it can be neither stale nor another viewer's."""
    if chart is None:
        raise Http404
    svg = caches["derived"].get_or_set(hashlib.sha256(repr(chart).encode()).hexdigest(), lambda: draw(chart))
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return HttpResponse(svg, "image/svg+xml; charset=utf-8", headers=policy)
