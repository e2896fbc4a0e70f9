"""The replies that no view gives: to an outage, a crash, an unreadable request and a page's rate limit."""

import logging
import sys
from http import HTTPStatus

from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal
from leaderboard.refusals import OUTAGES, TooOften, Unavailable, body_of, headers_of, status_of

logger = logging.getLogger(__name__)


class AnswerRefusals(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
        return _answer_if_passing(request, error)


def server_error(request: HttpRequest) -> HttpResponse:
    """An outage that middleware meets comes here too."""
    template = gettext_noop(
        "Something went wrong on our side, and is in the server's log. If you were submitting, check your "
        "submissions before you try again."
    )
    return _answer_if_passing(request, sys.exception()) or _answer(
        request, Refusal("server_error", template), HTTPStatus.INTERNAL_SERVER_ERROR
    )


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        template = gettext_noop(
            "This site does not answer to that host name. Its operator names the public one in "
            "AVBOARD_PUBLIC_URL."
        )
        refusal = Refusal("unknown_host", template)
    elif isinstance(exception, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        template = gettext_noop("The request has too many fields or files, or too much text. Send less.")
        refusal = Refusal("too_large", template)
    else:
        template = gettext_noop("The request is not a valid form. Send it as multipart/form-data.")
        refusal = Refusal("parse_error", template)
    return _answer(request, refusal, HTTPStatus.BAD_REQUEST)


def _answer_if_passing(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    if isinstance(error, OUTAGES):
        logger.warning("The database failed: %s", str(error).partition("\n")[0])
        template = gettext_noop("The server cannot reach its database. Try again in a few minutes.")
        error = Unavailable("no_database", template)
    return _answer(request, error, status_of(error)) if isinstance(error, TooOften | Unavailable) else None


def _answer(request: HttpRequest, refusal: Refusal, status: HTTPStatus) -> HttpResponse:
    body, headers = body_of(refusal), headers_of(refusal)
    if request.path.startswith("/api/v1/"):
        return JsonResponse(body, status=status, headers=headers)
    # With the request, the page would ask the database who is logged in.
    visit = request if isinstance(refusal, TooOften) else None
    page = render_to_string("refused.html", body, visit)
    return HttpResponse(page, status=status, headers=headers)
