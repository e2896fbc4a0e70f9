"""An entrant's requests before any upload: the terms, and the inputs."""

from django.http import StreamingHttpResponse
from django.utils.translation import gettext
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, parser_classes, permission_classes
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from leaderboard.api import shapes
from leaderboard.api.parsers import SmallObjectParser
from leaderboard.api.requests import ERRORS, user_of, validated
from leaderboard.challenges.lookups import board_in_round, find_challenge, find_track
from leaderboard.challenges.models import TERMS_PAGE
from leaderboard.inputs.package import require_access
from leaderboard.inputs.views import download
from leaderboard.teams.membership import team_of
from leaderboard.teams.registering import obstacle, register


@extend_schema(
    methods=["GET"],
    operation_id="get_registration",
    summary="The terms, and whether you may take part",
    responses={200: shapes.Registration} | ERRORS,
)
@extend_schema(
    methods=["POST"],
    operation_id="register",
    summary="Accept the terms, and ask to take part",
    request=shapes.Acceptance,
    responses={200: shapes.Registration} | ERRORS,
)
@api_view(["GET", "POST"])
@permission_classes([IsAuthenticated])
@parser_classes([SmallObjectParser])
def registration(request: Request, challenge: str) -> Response:
    user, found = user_of(request), find_challenge(request.user, challenge)
    if request.method == "POST":
        register(user, found, **validated(shapes.Acceptance, request.data))
    terms, barrier, team = (
        found.pages.filter(slug=TERMS_PAGE).first(),
        obstacle(user, found),
        team_of(user, found),
    )
    reply = {
        "terms": terms.text if terms else "",
        "terms_sha256": found.terms_sha256,
        "state": barrier.message.code if barrier else "admitted",
        "message": barrier.message.render(gettext) if barrier else "",
        "team": team.name if team else None,
    }
    return Response(shapes.Registration(reply).data)


@extend_schema(
    operation_id="download_inputs",
    summary="The inputs that entrants may have, with a sample submission",
    description="A tar whose last member is manifest.jsonl.",
    parameters=[shapes.InputsQuery],
    responses={(200, "application/x-tar"): OpenApiTypes.BINARY} | ERRORS,
)
@api_view()
@permission_classes([IsAuthenticated])
def inputs(request: Request, challenge: str, track: str) -> StreamingHttpResponse:
    query = validated(shapes.InputsQuery, request.query_params.dict())
    board = board_in_round(find_track(request.user, challenge, track), query["round"])
    require_access(user_of(request), board)
    return download(request, board, query["media"])
