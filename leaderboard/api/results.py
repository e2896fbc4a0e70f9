"""Comparisons and exports."""

from django.http import HttpResponse
from django.utils.translation import gettext, gettext_noop
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from evaluator.messages import Refusal, quote
from leaderboard.api import result_shapes as shapes
from leaderboard.api.requests import ERRORS, validated
from leaderboard.boards.selection import select
from leaderboard.boards.visibility import Viewer
from leaderboard.challenges.lookups import find_track
from leaderboard.comparisons.comparing import compare_entries
from leaderboard.exports import exporting


@extend_schema(
    operation_id="compare",
    summary="Whether one entry's lead over another is real",
    description="Of any two entries whose scores you may see. The difference is A minus B. For one "
    "group, add its field.",
    parameters=[shapes.CompareQuery],
    responses={200: shapes.Comparison} | ERRORS,
)
@api_view()
def compare(request: Request) -> Response:
    query = validated(shapes.CompareQuery, request.query_params.dict())
    compared = compare_entries(request.user, query["a"], query["b"], request.query_params.dict())
    known = {*shapes.CompareQuery().fields, *compared.view.filters}
    for name in request.query_params.keys() - known:
        fields = [field for grouping in compared.a.submission.track.groupings for field in grouping.fields]
        template = gettext_noop("There is no %(name)s %(value)s here. Use one of: %(options)s.")
        options = ", ".join(dict.fromkeys(fields))
        raise Refusal("unknown_group", template, name="field", value=quote(name), options=options)
    return Response(
        compared.comparison.to_json(compared.a.submission.name, compared.b.submission.name, gettext)
    )


@extend_schema(
    operation_id="export_board",
    summary="A board as export.csv, export.json or export.tex",
    parameters=[shapes.ExportQuery],
    responses={(200, "*/*"): OpenApiTypes.STR} | ERRORS,
)
@api_view()
def export(request: Request, challenge: str, track: str, suffix: str) -> HttpResponse:
    found = find_track(request.user, challenge, track)
    selection = select(found, Viewer.of(request.user, found.challenge), request.query_params.dict())
    return exporting.export(selection, request.query_params, suffix)
