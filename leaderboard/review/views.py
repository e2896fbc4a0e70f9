"""The review page, its media and its votes. Each address starts with a reviewer's token."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponseBadRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path, re_path
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_POST, require_safe
from whitenoise.media_types import MediaTypes
from whitenoise.middleware import WhiteNoiseMiddleware
from whitenoise.responders import StaticFile

from evaluator.datasets.alignment.correlation import RATE
from evaluator.datasets.alignment.ledger import SEARCHES_AGAIN, Candidate, Ledger
from evaluator.datasets.alignment.previews import found_preview, labelled_preview
from evaluator.datasets.alignment.searching import search_speaker
from evaluator.messages import Refusal
from leaderboard.locations import PACKAGE

View = Callable[..., HttpResponseBase]

POLICY = "default-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
PREVIEWS = {"found": found_preview, "labelled": labelled_preview}
PREPARED_AHEAD = 2

ledger: Ledger = settings.ALIGNMENT_LEDGER  # type: ignore[misc]
_preparing = ThreadPoolExecutor(1)


def for_reviewer(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, token: str, **arguments: Any) -> HttpResponseBase:
        if (reviewer := ledger.reviewer_with(token)) is None:
            raise Http404
        try:
            response = view(request, reviewer, **arguments)
        except Refusal as refusal:
            print(refusal, file=sys.stderr)
            response = render(request, "review/fault.html", {"cause": refusal}, status=503)
        response["Content-Security-Policy"] = POLICY
        add_never_cache_headers(response)
        return response

    return checked


@require_safe
@for_reviewer
def page(request: HttpRequest, reviewer: int) -> HttpResponseBase:
    judged, left, last = ledger.progress_of(reviewer)
    context: dict[str, Any] = {"reviewer": reviewer, "judged": judged, "total": judged + left, "last": last}
    if coming := ledger.next_for(reviewer, 1 + PREPARED_AHEAD):
        candidate, place = coming[0], coming[0].place
        minutes, seconds = divmod(max(place.start, 0) // RATE, 60)
        context |= {
            "candidate": candidate,
            "is_filmed": found_preview(ledger, candidate).suffix == ".mp4",
            "time": f"{minutes}:{seconds:02}",
            "searches_again": SEARCHES_AGAIN,
        }
        for later in coming[1:]:
            _preparing.submit(found_preview, ledger, later)
    return render(request, "review/page.html", context)


@require_POST
@for_reviewer
def vote(request: HttpRequest, reviewer: int, number: str) -> HttpResponseBase:
    candidate = _candidate(number)
    match request.POST.get("verdict"):
        case "accept":
            ledger.vote(reviewer, candidate.id, accepts=True)
        case "reject":
            ledger.vote(reviewer, candidate.id, accepts=False)
            search_speaker(ledger, candidate.utterance["speaker"])
        case "undo":
            ledger.take_back(reviewer, candidate.id)
        case _:
            return HttpResponseBadRequest()
    return redirect("../")


@require_safe
@for_reviewer
def preview(request: HttpRequest, reviewer: int, number: str, kind: str) -> HttpResponseBase:
    return _served(request, PREVIEWS[kind](ledger, _candidate(number)))


@require_safe
def static(request: HttpRequest, name: str) -> HttpResponseBase:
    return _served(request, PACKAGE / "static/avboard" / name)


def _candidate(number: str) -> Candidate:
    if (candidate := ledger.candidate(int(number))) is None:
        raise Http404
    return candidate


def _served(request: HttpRequest, file: Path) -> HttpResponseBase:
    """With ranges, which Safari needs to play and every browser to seek."""
    kind = MediaTypes(extra_types={".wav": "audio/wav"}).get_type(file.name)
    response: HttpResponseBase = WhiteNoiseMiddleware.serve(
        StaticFile(str(file), [("Content-Type", kind)]), request
    )
    return response


def handler404(request: HttpRequest, exception: Exception) -> HttpResponseBase:
    return render(request, "review/fault.html", status=404)


CANDIDATE = r"^(?P<token>[\w-]+)/(?P<number>[0-9]{1,15})/"
urlpatterns = [
    re_path(r"^static/(?P<name>site\.css|review\.css|review\.js|icon\.svg)$", static),
    path("<slug:token>/", page),
    re_path(CANDIDATE + "vote$", vote),
    re_path(CANDIDATE + "(?P<kind>found|labelled)$", preview),
]
