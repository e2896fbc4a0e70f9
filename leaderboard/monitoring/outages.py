"""The replies that no view gives: to an outage, and to a rate limit on a page."""

import logging
import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext_noop
from django.views import defaults

from evaluator.messages import Refusal
from leaderboard.refusals import OUTAGES, TooOften, Unavailable, body_of, headers_of, status_of

logger = logging.getLogger(__name__)


class AnswerRefusals(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
        return _answer_if_passing(request, error)


def server_error(request: HttpRequest) -> HttpResponse:
    """An outage that middleware meets comes here."""
    return _answer_if_passing(request, sys.exception()) or defaults.server_error(request)


def _answer_if_passing(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    if isinstance(error, OUTAGES):
        logger.warning("The database failed: %s", str(error).partition("\n")[0])
        template = gettext_noop("The server cannot reach its database. Try again in a few minutes.")
        error = Unavailable("no_database", template)
    return _answer(request, error) if isinstance(error, TooOften | Unavailable) else None


def _answer(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    status, headers = status_of(refusal), headers_of(refusal)
    if request.path.startswith("/api/v1/"):
        return JsonResponse(body_of(refusal), status=status, headers=headers)
    # With the request, the page would ask the database who is logged in.
    visit = None if isinstance(refusal, Unavailable) else request
    page = render_to_string("refused.html", body_of(refusal), visit)
    return HttpResponse(page, status=status, headers=headers)
