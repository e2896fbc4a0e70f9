from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache

from evaluator.testset import PUBLIC
from leaderboard.analysis.keeping import analysis_of
from leaderboard.analysis.presentation import analysis_context
from leaderboard.boards.visibility import sees_references
from leaderboard.submissions.finding import find_outcome


@login_required
@never_cache
def analysis(request: HttpRequest, id: int) -> HttpResponse:
    outcome = find_outcome(request.user, id)
    submission, part = outcome.submission, outcome.overall(request.GET.get("split", PUBLIC))
    if not part or submission.is_trial or not sees_references(outcome.viewer, part.view, submission):
        raise Http404(gettext("There is no error analysis here, because the references are secret."))
    if submission.has_expired:
        raise Http404(gettext("Its file is no longer kept."))
    found, track = analysis_of(outcome, part), submission.track
    columns = outcome.describe(
        [key for key in track.protocol.group_columns if key not in track.protocol.series]
    )
    context = {"challenge": track.challenge, "track": track, "submission": submission, "view": part.view}
    return render(request, "analysis/page.html", context | analysis_context(found, columns))
