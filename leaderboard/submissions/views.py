from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from evaluator.declarations import spell
from evaluator.messages import Refusal
from leaderboard.challenges.lookups import find_track
from leaderboard.challenges.models import Track
from leaderboard.monitoring.throttling import spend
from leaderboard.pages import user_of
from leaderboard.refusals import Forbidden, headers_of, status_of
from leaderboard.submissions.descriptions import FIELDS
from leaderboard.submissions.entries import Entry
from leaderboard.submissions.finding import own_submissions, public_scores
from leaderboard.submissions.fleet import why_no_bundles
from leaderboard.submissions.forms import UploadForm
from leaderboard.submissions.intake import accept, admit, read_form
from leaderboard.submissions.quota import allowance
from leaderboard.teams.membership import team_of
from leaderboard.uploads.models import CHUNK_BYTES

PAGE_SIZE = 50


@csrf_exempt  # The check reads the body, so it waits in `_receive` until the size is known to be fine.
@login_required
@never_cache
def submit(request: HttpRequest, challenge: str, track: str) -> HttpResponse:
    found = find_track(request.user, challenge, track)
    if request.method != "POST":
        return _form_page(request, found)
    try:
        spend("upload", request.user.pk)
        read_form(request, user_of(request), found)
    except Refusal as refusal:
        return _form_page(request, found, refusal)
    return _receive(request, found)


@csrf_protect
def _receive(request: HttpRequest, track: Track) -> HttpResponse:
    declared = {item.key: request.POST.get(item.key) for item in track.protocol.declarations}
    typed: dict[str, Any] = {key: request.POST.get(key, "") for key in (*FIELDS, "architecture")}
    entry = Entry(declarations=declared, trial="trial" in request.POST, **typed)
    try:
        return redirect(accept(user_of(request), track, request.FILES.get("file"), entry))
    except Refusal as refusal:
        return _form_page(request, track, refusal, declared | typed)


def _form_page(
    request: HttpRequest, track: Track, refusal: Refusal | None = None, typed: dict[str, Any] | None = None
) -> HttpResponse:
    context: dict[str, Any] = {"challenge": track.challenge, "track": track}
    user = user_of(request)
    now, team = timezone.now(), team_of(user, track.challenge)
    unfinished = user.uploads.filter(track=track, submission=None).order_by("touched_at").last()
    if unfinished and typed is None:
        entry = Entry(**unfinished.entry)
        typed = {key: spell(value) for key, value in entry.declarations.items()}
        typed |= entry.described | {
            "name": "" if entry.name == unfinished.file_name else entry.name,
            "architecture": entry.architecture,
        }
    try:
        context["board"] = board = admit(user, track, now, None)
        if track.takes_bundles:
            reason = why_no_bundles()
            context["no_bundles"] = reason and reason.render(gettext)
        context |= {
            "form": UploadForm(track, typed or {}),
            "left": allowance(team, board, now),
            "unfinished": unfinished,
            "chunk_bytes": CHUNK_BYTES,
        }
    except Refusal as obstacle:
        context |= {
            "obstacle": obstacle.message.render(gettext),
            "must_join": isinstance(obstacle, Forbidden),
        }
    if not refusal:
        return render(request, "submissions/submit.html", context)
    context["refusal"] = refusal.message.render(gettext)
    page = render_to_string("submissions/submit.html", context, request)
    return HttpResponse(page, status=status_of(refusal), headers=headers_of(refusal))


@login_required
@never_cache
def own(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    page = Paginator(own_submissions(user), PAGE_SIZE).get_page(request.GET.get("page"))
    scores = public_scores(user, list(page))
    rows = []
    for submission in page:
        metric = submission.track.protocol.ranked
        score = metric.format(scores.get(submission.id, {}).get(metric.key))
        rows.append({"submission": submission, "metric": metric, "score": score})
    return render(request, "submissions/own.html", {"page": page, "rows": rows})
