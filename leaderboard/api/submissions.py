from typing import Any

from django.utils.translation import gettext
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, parser_classes, permission_classes
from rest_framework.exceptions import ValidationError
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from evaluator.protocols.base import Scores
from evaluator.testset import PRIVATE
from leaderboard.api import shapes
from leaderboard.api.paging import page_links, read_paging
from leaderboard.api.parsers import SmallObjectParser
from leaderboard.api.requests import ERRORS, user_of, validated
from leaderboard.pages import site_address
from leaderboard.submissions import managing
from leaderboard.submissions.descriptions import FIELDS
from leaderboard.submissions.finding import (
    find_outcome,
    find_own,
    own_submissions,
    pending_metrics,
    public_scores,
)
from leaderboard.submissions.models import Submission
from leaderboard.submissions.queue import place_in_queue


@extend_schema(
    operation_id="list_submissions",
    summary="Your teams' submissions, newest first",
    parameters=[shapes.Paging],
    responses={200: shapes.SubmissionList, 400: shapes.Error, 401: shapes.Error},
)
@api_view()
@permission_classes([IsAuthenticated])
def own(request: Request) -> Response:
    user = user_of(request)
    number, size = read_paging(request)
    count, offset = own_submissions(user).count(), (number - 1) * size
    page = list(own_submissions(user)[offset : offset + size]) if offset < count else []
    pending = pending_metrics(page)
    scores = public_scores(user, page)
    results = [
        _summary(request, submission, scores.get(submission.id, {}), pending[submission.id])
        for submission in page
    ]
    return Response(
        shapes.SubmissionList(page_links(request, number, size, count) | {"results": results}).data
    )


@extend_schema(
    methods=["PATCH"],
    operation_id="change_submission",
    summary="Change your entry's description or visibility, or choose it as final",
    request=shapes.Changes,
    responses={200: shapes.SubmissionDetail} | ERRORS,
)
@extend_schema(
    methods=["GET"],
    operation_id="get_submission",
    summary="A submission's status and scores",
    description="For its team and the challenge's organizers.",
    responses={200: shapes.SubmissionDetail, 401: shapes.Error, 404: shapes.Error},
)
@api_view(["GET", "PATCH"])
@permission_classes([IsAuthenticated])
@parser_classes([SmallObjectParser])
def detail(request: Request, id: int) -> Response:
    if request.method == "PATCH":
        submission = find_own(user_of(request), id)
        for field in set(request.data) - set(shapes.Changes().fields):
            raise ValidationError({field: [gettext("This cannot be changed.")]})
        managing.edit(submission, validated(shapes.Changes, request.data))
    return _detail(request, id)


@extend_schema(
    operation_id="cancel_submission",
    summary="Cancel an entry that has no score yet",
    request=None,
    responses={200: shapes.SubmissionDetail} | ERRORS,
)
@api_view(["POST"])
@permission_classes([IsAuthenticated])
def cancel(request: Request, id: int) -> Response:
    managing.cancel(find_own(user_of(request), id))
    return _detail(request, id)


@extend_schema(
    operation_id="withdraw_submission",
    summary="Take a scored entry off the boards for good",
    request=None,
    responses={200: shapes.SubmissionDetail} | ERRORS,
)
@api_view(["POST"])
@permission_classes([IsAuthenticated])
def withdraw(request: Request, id: int) -> Response:
    managing.withdraw(find_own(user_of(request), id))
    return _detail(request, id)


def _detail(request: Request, id: int) -> Response:
    outcome = find_outcome(request.user, id)
    submission, board = outcome.submission, outcome.evaluation.board
    public, private = outcome.overall(submission.shown_split), outcome.overall(PRIVATE)
    scores = public.scores if public else {}
    reply = _summary(request, submission, scores, outcome.workload.pending) | {
        "rank": outcome.rank,
        "columns": outcome.describe(list(scores)),
        "intervals": public.intervals if public else {},
        "groups": {
            name: {",".join(part.view.group): part.scores for part in parts}
            for name, parts in outcome.groups().items()
        },
        "private_metrics": private.scores if private else None,
        "notices": outcome.notices,
        "unavailable": outcome.unavailable | (public.unavailable if public else {}),
        "progress": outcome.workload.progress,
        "profile": submission.profile,
        "figures": outcome.figures,
        "missing_video": outcome.missing_video,
        "log": outcome.log,
        "queue_place": place_in_queue(submission),
        "provenance": {
            "judges": board.plan.identities,
            "file_sha256": submission.file_sha256,
            "test_set": board.test_set,
            "protocol": submission.track.protocol_name,
            "protocol_version": board.protocol_version,
            "versions": outcome.evaluation.versions,
        },
    }
    return Response(shapes.SubmissionDetail(reply).data)


@extend_schema(
    operation_id="get_account",
    summary="Whose token this is",
    responses={200: shapes.Account, 401: shapes.Error},
)
@api_view()
@permission_classes([IsAuthenticated])
def account(request: Request) -> Response:
    return Response(shapes.Account(request.user).data)


def _summary(request: Request, submission: Submission, scores: Scores, pending: list[str]) -> dict[str, Any]:
    ranked = submission.track.protocol.ranked
    return {
        "id": submission.id,
        "status": submission.status,
        "url": site_address(request) + submission.get_absolute_url(),
        **{field: getattr(submission, field) for field in FIELDS},
        "final": submission.is_final,
        "withdrawn": submission.is_withdrawn,
        "disqualification": submission.disqualified_for,
        "challenge": submission.track.challenge.slug,
        "track": submission.track.slug,
        "round": submission.round.slug,
        "team": submission.team.name if submission.team else "",
        "declarations": submission.declarations,
        "kind": submission.kind,
        "is_trial": submission.is_trial,
        "created_at": submission.created_at,
        "ranked_metric": ranked,
        "metrics": scores,
        "pending": pending,
        "message": submission.message,
        "fault": submission.fault or None,
    }
