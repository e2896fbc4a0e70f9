from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from leaderboard.boards.navigation import tab_context
from leaderboard.boards.selection import Selection
from leaderboard.boards.standings import standings
from leaderboard.boards.views import on_a_board
from leaderboard.exports import exporting
from leaderboard.pages import ids_in

ROWS_OFFERED = 200


@never_cache
@on_a_board
def page(request: HttpRequest, selection: Selection) -> HttpResponse:
    board, found = selection.board, standings(selection, 1, exporting.EVERY_ROW, with_marks=False)
    ticked, ranked = ids_in(request.GET, "entry"), board.track.protocol.ranked
    offered = [
        row
        for place, row in enumerate(found.rows)
        if place < ROWS_OFFERED or row.submission_id in ticked or selection.viewer.owns(row.team_id)
    ]
    context = tab_context(selection) | {
        "rows": [
            (row, ranked.format(row.scores.get(ranked.key)))
            for row in [*offered, *exporting.own_other_entries(selection)]
        ],
        "ticked": ticked,
        "columns": board.describe(selection.metrics),
    }
    return render(request, "exports/page.html", context)


@never_cache
@on_a_board
def download(request: HttpRequest, selection: Selection, suffix: str) -> HttpResponse:
    return exporting.export(selection, request.GET, suffix)
