"""The ways to send a file: in one request, in chunks, or only to have it checked."""

import json
from http import HTTPStatus
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext, gettext_noop
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, authentication_classes, parser_classes, permission_classes
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from evaluator.messages import Refusal, quote
from leaderboard.api import upload_shapes as shapes
from leaderboard.api.authentication import TOKEN_OR_SESSION
from leaderboard.api.parsers import SmallObjectParser
from leaderboard.api.requests import ERRORS, user_of, validated
from leaderboard.api.shapes import Error, Receipt
from leaderboard.challenges.lookups import find_track, open_board
from leaderboard.monitoring.throttling import spend
from leaderboard.pages import site_address
from leaderboard.submissions import trials
from leaderboard.submissions.entries import Entry
from leaderboard.submissions.finding import find_own
from leaderboard.submissions.intake import (
    FORM_OVERHEAD_BYTES,
    accept,
    check_transcripts,
    read_form,
)
from leaderboard.submissions.models import Submission
from leaderboard.teams.registering import require_entrant
from leaderboard.uploads import resumable
from leaderboard.uploads.incoming import body_size, require_file
from leaderboard.uploads.listing import check_listed_audio
from leaderboard.uploads.parts import discard, find_upload

FORM_FIELDS = tuple(shapes.FileToSubmit().fields)


@extend_schema(
    operation_id="submit",
    summary="Submit a file in one request",
    description="Transcripts are checked before the reply, and a refused file leaves no entry. A worker "
    "checks a bundle or an archive of audio, and returns the quota if it rejects it.",
    request=shapes.FileToSubmit,
    responses={201: Receipt, 429: Error} | ERRORS,
)
@api_view(["POST"])
@permission_classes([IsAuthenticated])
def submit(request: Request, challenge: str, track: str) -> Response:
    spend("upload", request.user.pk)
    found, user, form = find_track(request.user, challenge, track), user_of(request), request._request
    read_form(form, user, found)
    entry = Entry(
        declarations=_declarations(request),
        **validated(shapes.EntryFields, form.POST.dict() | {"links": form.POST.get("links", "").split()}),
    )
    submission = accept(user, found, form.FILES.get("file"), entry)
    return _receipt(request, submission, HTTPStatus.CREATED)


@extend_schema(
    operation_id="check",
    summary="Check a submission without making it",
    description="Costs no quota. For transcripts, send the file. For audio, send JSON Lines with a line for "
    'each file, such as `{"path": "a.wav", "rate": 16000, "frames": 48000}`, and null for what is unknown.',
    parameters=[shapes.CheckQuery],
    request={"multipart/form-data": shapes.FileToCheck, "application/jsonl": OpenApiTypes.STR},
    responses={200: shapes.Verdict, 429: Error} | ERRORS,
)
@api_view(["POST"])
@permission_classes([IsAuthenticated])
def check(request: Request, challenge: str, track: str) -> Response:
    spend("check", request.user.pk)
    found, body = find_track(request.user, challenge, track), request._request
    require_entrant(user_of(request), found.challenge)
    board = open_board(found, timezone.now())
    if found.protocol.takes_audio:
        name = validated(shapes.CheckQuery, request.query_params)["name"]
        notices = check_listed_audio(board, name, body.read, body_size(body))
    else:
        read_form(body, user_of(request), found)
        file = require_file(body.FILES.get("file"))
        notices = list(check_transcripts(found, board, file, _declarations(request)).notices)
    return Response(shapes.Verdict({"notices": [notice.render(gettext) for notice in notices]}).data)


@extend_schema(
    operation_id="begin_upload",
    summary="Begin an upload in chunks, or find it again",
    description="200 gives your unfinished upload of the same content. The size, the round, the quota, the "
    "name and the declarations are checked before any chunk travels.",
    request=shapes.NewUpload,
    responses={200: shapes.UploadState, 201: shapes.UploadState, 429: Error} | ERRORS,
)
@api_view(["POST"])
@authentication_classes(TOKEN_OR_SESSION)
@permission_classes([IsAuthenticated])
@parser_classes([SmallObjectParser])
def begin(request: Request, challenge: str, track: str) -> Response:
    spend("upload", request.user.pk)
    found, fields = find_track(request.user, challenge, track), validated(shapes.NewUpload, request.data)
    file = {key: fields.pop(key) for key in ("file_name", "size", "fingerprint")}
    upload, is_new = resumable.begin(user_of(request), found, entry=Entry(**fields), **file)
    return Response(shapes.UploadState(upload).data, HTTPStatus.CREATED if is_new else HTTPStatus.OK)


@extend_schema(
    methods=["GET"],
    operation_id="get_upload",
    summary="How much has arrived",
    responses={200: shapes.UploadState, 401: Error, 404: Error},
)
@extend_schema(
    methods=["PUT"],
    operation_id="add_chunk",
    summary="Send the next chunk",
    description="A chunk counts wholly or not at all. Repeating one changes nothing.",
    parameters=[shapes.ChunkQuery],
    request={"application/octet-stream": OpenApiTypes.BINARY},
    responses={200: shapes.UploadState} | ERRORS,
)
@extend_schema(
    methods=["DELETE"],
    operation_id="discard_upload",
    summary="Give an upload up",
    responses={204: None, 401: Error, 404: Error},
)
@api_view(["GET", "PUT", "DELETE"])
@authentication_classes(TOKEN_OR_SESSION)
@permission_classes([IsAuthenticated])
def upload(request: Request, id: UUID) -> Response:
    found, body = find_upload(user_of(request), id), request._request
    if request.method == "DELETE":
        discard(found)
        return Response(status=HTTPStatus.NO_CONTENT)
    if request.method == "PUT":
        query = validated(shapes.ChunkQuery, request.query_params)
        resumable.add_chunk(found, query["offset"], query["sha256"], body_size(body), body.read)
    return Response(shapes.UploadState(found).data)


@extend_schema(
    operation_id="finish_upload",
    summary="Submit an upload that has arrived",
    description="The quota applies now, and so does the deadline, unless the last chunk came within a "
    "minute. A repeat "
    "gets 200 and the same submission. An organizer's upload gives an asset.",
    request=None,
    responses={200: Receipt, 201: Receipt, 429: Error} | ERRORS,
)
@api_view(["POST"])
@authentication_classes(TOKEN_OR_SESSION)
@permission_classes([IsAuthenticated])
@parser_classes([SmallObjectParser])
def finish(request: Request, id: UUID) -> Response:
    result, is_new = resumable.finish(find_upload(user_of(request), id))
    status = HTTPStatus.CREATED if is_new else HTTPStatus.OK
    return (
        _receipt(request, result, status)
        if isinstance(result, Submission)
        else Response(shapes.Asset(result).data, status)
    )


@extend_schema(
    operation_id="submit_trial",
    summary="Submit a trial that has passed",
    description="With no second upload. A repeat gets 200 and the same submission.",
    request=None,
    responses={200: Receipt, 201: Receipt, 429: Error} | ERRORS,
)
@api_view(["POST"])
@permission_classes([IsAuthenticated])
def submit_trial(request: Request, id: int) -> Response:
    user = user_of(request)
    submission, is_new = trials.submit_trial(user, find_own(user, id))
    return _receipt(request, submission, HTTPStatus.CREATED if is_new else HTTPStatus.OK)


def _receipt(request: Request, submission: Submission, status: HTTPStatus) -> Response:
    url = site_address(request) + submission.get_absolute_url()
    return Response(Receipt({"id": submission.id, "status": submission.status, "url": url}).data, status)


def _declarations(request: Request) -> dict[str, Any]:
    form = request._request
    sent = [field for part in (form.POST, form.FILES) for field in part for _ in part.getlist(field)]
    if unknown := [field for field in sent if field not in FORM_FIELDS or sent.count(field) > 1]:
        template = gettext_noop(
            "The field %(field)s is unknown or repeated. Send at most one each of %(fields)s, with "
            'any declarations as one JSON object in "declarations".'
        )
        raise Refusal("unknown_field", template, field=quote(unknown[0]), fields=", ".join(FORM_FIELDS))
    # A client that labels the part as JSON often sends it as a file.
    attached = form.FILES.get("declarations")
    try:
        text = attached.read(FORM_OVERHEAD_BYTES) if attached else form.POST.get("declarations")
        declared = json.loads(text or "{}")
    except (RecursionError, ValueError):
        declared = None
    if not isinstance(declared, dict):
        template = gettext_noop('"declarations" must be a JSON object, such as {"steps": 3}.')
        raise Refusal("bad_declaration", template)
    return declared
