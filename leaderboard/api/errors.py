"""Every error reply is `{"code", "detail"}`."""

from http import HTTPStatus
from typing import Any

from django.http import HttpRequest, JsonResponse, UnreadablePostError
from django.utils.translation import gettext
from django.views.decorators.csrf import csrf_exempt
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from evaluator.messages import Refusal
from leaderboard.refusals import body_of, headers_of, status_of
from leaderboard.uploads.incoming import cut_short


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, UnreadablePostError):
        error = cut_short()
    if isinstance(error, Refusal):
        return Response(body_of(error), status_of(error), headers=headers_of(error))
    if (response := exception_handler(error, context)) is None:
        return None
    if isinstance(error, ValidationError):
        faults = (f"{field}: {_flat(reasons)}" for field, reasons in response.data.items())
        response.data = {"code": "invalid", "detail": " ".join(faults)}
    else:
        response.data = {"code": response.data["detail"].code, "detail": response.data["detail"]}
    return response


def _flat(reasons: Any) -> str:
    if isinstance(reasons, str):
        return reasons
    return " ".join(map(_flat, reasons.values() if isinstance(reasons, dict) else reasons))


@csrf_exempt
def unknown_address(request: HttpRequest) -> JsonResponse:
    detail = gettext("The API has no such address. Each ends in a slash, and /api/docs/ lists them.")
    return JsonResponse({"code": "not_found", "detail": detail}, status=HTTPStatus.NOT_FOUND)
