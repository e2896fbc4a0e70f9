from django.utils.translation import gettext
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from evaluator.published import tables_for
from leaderboard.api import shapes
from leaderboard.api.paging import page_links, read_paging
from leaderboard.boards.selection import select
from leaderboard.boards.standings import standings
from leaderboard.boards.visibility import Viewer, why_no_statistics
from leaderboard.challenges.lookups import challenges_for, find_challenge, find_track


@extend_schema(
    operation_id="list_challenges", summary="List the challenges", responses=shapes.Challenge(many=True)
)
@api_view()
def challenges(request: Request) -> Response:
    found = challenges_for(request.user).order_by("slug").prefetch_related("tracks__test_set", "rounds")
    return Response(shapes.Challenge(found, many=True).data)


@extend_schema(
    operation_id="get_challenge",
    summary="A challenge with its tracks and rounds",
    responses={200: shapes.Challenge, 404: shapes.Error},
)
@api_view()
def challenge(request: Request, challenge: str) -> Response:
    return Response(shapes.Challenge(find_challenge(request.user, challenge)).data)


@extend_schema(
    operation_id="get_board",
    summary="A track's board",
    description="For one group, add its field as a parameter, such as `speaker=1688`.",
    parameters=[shapes.BoardQuery],
    responses={200: shapes.Board, 400: shapes.Error, 403: shapes.Error, 404: shapes.Error},
)
@api_view()
def board(request: Request, challenge: str, track: str) -> Response:
    found = find_track(request.user, challenge, track)
    number, size = read_paging(request)
    selection = select(found, Viewer.of(request.user, found.challenge), request.query_params.dict())
    page = standings(selection, number, size)
    baseline = {"name": found.protocol.baseline_name, "metrics": page.baseline, "id": page.baseline_id}
    obstacle = why_no_statistics(selection.viewer, selection.view)
    reply = {
        **page_links(request, number, size, page.count),
        "round": selection.board.round.slug,
        "version": selection.board.version,
        "split": selection.view.split,
        "group": selection.view.filters,
        "division": selection.division.key,
        "divisions": [division.key for division in found.protocol.divisions],
        "test_set": selection.board.test_set,
        "is_demo": found.challenge.is_demo,
        "references_obtainable": found.references_obtainable,
        "columns": selection.board.columns,
        "baseline": baseline if page.baseline else None,
        "no_statistics": obstacle.render(gettext) if obstacle else "",
        "reported": tables_for(found.protocol_name) if found.shows_reported else [],
        "demotion_note": found.protocol.demotion_note,
        "results": page.rows,
    }
    return Response(shapes.Board(reply).data)


@extend_schema(
    operation_id="list_runtimes",
    summary="The environments that a track runs bundles in",
    responses={200: shapes.Runtime(many=True), 404: shapes.Error},
)
@api_view()
def runtimes(request: Request, challenge: str, track: str) -> Response:
    found = find_track(request.user, challenge, track)
    return Response(
        shapes.Runtime(found.rules.runtime_descriptions if found.takes_bundles else [], many=True).data
    )
