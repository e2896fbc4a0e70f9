from http import HTTPStatus
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_POST

from evaluator.declarations import spell
from evaluator.messages import Refusal
from leaderboard.accounts.models import User
from leaderboard.challenges.lookups import find_track
from leaderboard.challenges.models import Track
from leaderboard.challenges.teams import team_of
from leaderboard.submissions import trials
from leaderboard.submissions.entries import Entry
from leaderboard.submissions.fleet import why_no_bundles
from leaderboard.submissions.forms import UploadForm
from leaderboard.submissions.intake import accept, admit_any, read_form
from leaderboard.submissions.outcomes import find_outcome, find_own, own_submissions, public_scores
from leaderboard.submissions.presentation import page_context
from leaderboard.submissions.quota import OverQuota, submissions_left, trials_left
from leaderboard.uploads.models import CHUNK_BYTES

PAGE_SIZE = 50


@csrf_exempt  # The check reads the body, so it waits in `_receive` until the size is known to be fine.
@login_required
@never_cache
def submit(request: HttpRequest, challenge: str, track: str) -> HttpResponse:
    found = find_track(challenge, track)
    if request.method != "POST":
        return _form_page(request, found)
    try:
        read_form(request, cast(User, request.user), found)
    except Refusal as refusal:
        return _form_page(request, found, refusal)
    return _receive(request, found)


@csrf_protect
def _receive(request: HttpRequest, track: Track) -> HttpResponse:
    declared = {item.key: request.POST.get(item.key) for item in track.protocol.declarations}
    typed = {key: request.POST.get(key, "") for key in ("name", "architecture")}
    entry = Entry(declarations=declared, trial="trial" in request.POST, **typed)
    try:
        return redirect(accept(cast(User, request.user), track, request.FILES.get("file"), entry))
    except Refusal as refusal:
        return _form_page(request, track, refusal, declared | typed)


def _form_page(
    request: HttpRequest, track: Track, refusal: Refusal | None = None, typed: dict[str, Any] | None = None
) -> HttpResponse:
    context: dict[str, Any] = {"challenge": track.challenge, "track": track}
    user = cast(User, request.user)
    now, team = timezone.now(), team_of(user, track.challenge)
    unfinished = user.uploads.filter(track=track, submission=None).order_by("touched_at").last()
    if unfinished and typed is None:
        entry = Entry(**unfinished.entry)
        typed = {key: spell(value) for key, value in entry.declarations.items()}
        typed |= {
            "name": "" if entry.name == unfinished.file_name else entry.name,
            "architecture": entry.architecture,
        }
    try:
        context["board"] = board = admit_any(user, track, now)
        if track.takes_bundles:
            reason = why_no_bundles()
            context |= {
                "trials": trials_left(team, board, now),
                "no_bundles": reason and reason.render(gettext),
            }
        context |= {
            "form": UploadForm(track, typed or {}),
            "left": submissions_left(team, board, now),
            "unfinished": unfinished,
            "chunk_bytes": CHUNK_BYTES,
        }
    except Refusal as obstacle:
        context["obstacle"] = obstacle.message.render(gettext)
    status = HTTPStatus.OK
    if refusal:
        context["refusal"] = refusal.message.render(gettext)
        status = HTTPStatus.TOO_MANY_REQUESTS if isinstance(refusal, OverQuota) else HTTPStatus.BAD_REQUEST
    return render(request, "submissions/submit.html", context, status=status)


@login_required
@never_cache
def detail(request: HttpRequest, id: int) -> HttpResponse:
    return render(request, "submissions/detail.html", page_context(find_outcome(request.user, id)))


@login_required
@require_POST
def submit_trial(request: HttpRequest, id: int) -> HttpResponse:
    user = cast(User, request.user)
    trial = find_own(user, id)
    try:
        return redirect(trials.submit_trial(user, trial)[0])
    except Refusal as refusal:
        messages.error(request, refusal.message.render(gettext))
        return redirect(trial)


@login_required
@never_cache
def own(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    page = Paginator(own_submissions(user), PAGE_SIZE).get_page(request.GET.get("page"))
    scores = public_scores(user, list(page))
    rows = []
    for submission in page:
        metric = submission.track.protocol.ranked
        score = metric.format(scores.get(submission.id, {}).get(metric.key))
        rows.append({"submission": submission, "metric": metric, "score": score})
    return render(request, "submissions/own.html", {"page": page, "rows": rows})
