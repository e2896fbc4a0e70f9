"""An organizer's requests: test sets, and a challenge's definition."""

from http import HTTPStatus

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, authentication_classes, parser_classes, permission_classes
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from evaluator.limits import MEGABYTE
from evaluator.readers.toml import parse_toml
from leaderboard.api import shapes, upload_shapes
from leaderboard.api.authentication import TOKEN_OR_SESSION
from leaderboard.api.parsers import SmallObjectParser, parse_object
from leaderboard.api.requests import ERRORS, user_of, validated
from leaderboard.challenges.apply import apply_as
from leaderboard.challenges.assets import read_asset_form, take_posted_asset
from leaderboard.challenges.definitions import with_slug
from leaderboard.challenges.lookups import find_organized
from leaderboard.monitoring.throttling import spend
from leaderboard.uploads import resumable


@extend_schema(
    methods=["GET"],
    operation_id="get_definition",
    summary="A challenge's definition",
    responses={200: OpenApiTypes.OBJECT} | ERRORS,
)
@extend_schema(
    methods=["PUT"],
    operation_id="apply_definition",
    summary="Create or update a challenge",
    description="The challenge file, as TOML or JSON. A test set is the name of one of your assets, or "
    "`sha256:` and its hash.",
    parameters=[shapes.ApplyQuery],
    request={"application/json": OpenApiTypes.OBJECT, "application/toml": OpenApiTypes.STR},
    responses={200: OpenApiTypes.OBJECT} | ERRORS,
)
@api_view(["GET", "PUT"])
@permission_classes([IsAuthenticated])
def definition(request: Request, challenge: str) -> Response:
    if request.method != "PUT":
        return Response(find_organized(request.user, challenge).definition.values)
    body = request._request.read(MEGABYTE + 1)
    values = (
        parse_object(body)
        if body.lstrip().startswith(b"{") and len(body) <= MEGABYTE
        else parse_toml(body, "challenge.toml")
    )
    rescore = validated(shapes.ApplyQuery, request.query_params.dict())["rescore"]
    return Response(apply_as(user_of(request), with_slug(values, challenge), rescore).definition.values)


@extend_schema(
    methods=["GET"],
    operation_id="list_assets",
    summary="Your test sets and architectures",
    responses={200: upload_shapes.Asset(many=True)} | ERRORS,
)
@extend_schema(
    methods=["POST"],
    operation_id="add_asset",
    summary="Upload a test set or an architecture in one request",
    request=upload_shapes.AssetFile,
    responses={201: upload_shapes.Asset, 429: shapes.Error} | ERRORS,
)
@api_view(["GET", "POST"])
@permission_classes([IsAuthenticated])
def assets(request: Request) -> Response:
    user, form = user_of(request), request._request
    if request.method != "POST":
        return Response(upload_shapes.Asset(user.assets.order_by("-id"), many=True).data)
    spend("upload", user.id)
    read_asset_form(form, user)
    asset = take_posted_asset(
        user, form.FILES.get("file"), **validated(upload_shapes.AssetFields, form.POST.dict())
    )
    return Response(upload_shapes.Asset(asset).data, HTTPStatus.CREATED)


@extend_schema(
    operation_id="begin_asset_upload",
    summary="Begin to upload a test set or an architecture in chunks",
    request=upload_shapes.NewAssetUpload,
    responses={200: upload_shapes.UploadState, 201: upload_shapes.UploadState, 429: shapes.Error} | ERRORS,
)
@api_view(["POST"])
@authentication_classes(TOKEN_OR_SESSION)
@permission_classes([IsAuthenticated])
@parser_classes([SmallObjectParser])
def begin_asset(request: Request) -> Response:
    spend("upload", request.user.pk)
    upload, is_new = resumable.begin_asset(
        user_of(request), **validated(upload_shapes.NewAssetUpload, request.data)
    )
    return Response(upload_shapes.UploadState(upload).data, HTTPStatus.CREATED if is_new else HTTPStatus.OK)
