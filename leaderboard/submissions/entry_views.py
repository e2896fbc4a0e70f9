"""The pages of one submission: its team's and its organizers', and the public one."""

from django.contrib.auth.decorators import login_required
from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext, gettext_noop
from django.views.decorators.cache import never_cache

from leaderboard.desk import actions, audit
from leaderboard.pages import reporting, site_address, user_of
from leaderboard.submissions import managing, trials
from leaderboard.submissions.descriptions import FIELDS
from leaderboard.submissions.finding import find_outcome, find_result
from leaderboard.submissions.forms import DescriptionForm
from leaderboard.submissions.outcomes import Outcome
from leaderboard.submissions.presentation import citation, page_context, private_context


@login_required
@never_cache
def detail(request: HttpRequest, id: int) -> HttpResponse:
    outcome = find_outcome(request.user, id)
    if request.method == "POST":
        with reporting(request, gettext("Saved.")):
            if request.POST.get("action") == "submit" and outcome.is_own:
                return redirect(trials.submit_trial(user_of(request), outcome.submission)[0])
            _act(request, outcome)
        return redirect(outcome.submission)
    form = DescriptionForm({field: getattr(outcome.submission, field) for field in FIELDS})
    return render(
        request, "submissions/detail.html", page_context(outcome) | private_context(outcome) | {"form": form}
    )


@never_cache
def result(request: HttpRequest, id: int) -> HttpResponse:
    outcome = find_result(request.user, id, request.GET.get("version", ""))
    address = f"{site_address(request)}{request.path}?version={outcome.evaluation.board.version}"
    return render(
        request,
        "submissions/result.html",
        page_context(outcome) | {"address": address, "citation": citation(outcome, address)},
    )


@login_required
@never_cache
def file(request: HttpRequest, id: int) -> FileResponse:
    outcome = find_outcome(request.user, id)
    if not (submission := outcome.submission).file:
        raise Http404
    if not outcome.is_own:
        template = gettext_noop("Downloaded the file of submission %(id)s.")
        audit.record(submission.track.challenge, user_of(request), "downloaded", template, id=str(id))
    name = "".join(filter(str.isprintable, submission.file_name))
    return FileResponse(
        default_storage.open(str(submission.file.name)),
        as_attachment=True,
        filename=name,
        content_type="application/octet-stream",
        headers={"Content-Length": str(submission.file_size)},
    )


def _act(request: HttpRequest, outcome: Outcome) -> None:
    submission, form, actor = outcome.submission, request.POST, user_of(request)
    match form.get("action"), outcome.is_own, outcome.viewer.is_organizer:
        case "edit", True, _:
            managing.edit(submission, {field: form[field] for field in FIELDS if field in form})
        case ("choose" | "drop") as action, True, _:
            managing.edit(submission, {"final": action == "choose"})
        case "withdraw", True, _:
            managing.withdraw(submission)
        case "cancel", True, _:
            managing.cancel(submission)
        case "retry", _, True:
            actions.retry(actor, submission)
        case "disqualify", _, True:
            actions.judge_entry(actor, submission, form.get("reason", ""))
        case "reinstate", _, True:
            actions.judge_entry(actor, submission, None)
        case _:
            raise Http404
