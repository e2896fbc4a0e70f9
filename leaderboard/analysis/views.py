from threading import Lock

from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache

from evaluator.testset import PUBLIC
from leaderboard.analysis.presentation import analysis_context
from leaderboard.boards.publishing import results_of
from leaderboard.boards.visibility import sees_references
from leaderboard.files.scratch import temporary_folder
from leaderboard.submissions.finding import find_outcome
from leaderboard.submissions.stored_outputs import open_stored

# It reads the upload again, so a process holds one at a time.
_ONE_AT_A_TIME = Lock()


@login_required
@never_cache
def analysis(request: HttpRequest, id: int) -> HttpResponse:
    from evaluator.analysis import analyse

    outcome = find_outcome(request.user, id)
    submission, part = outcome.submission, outcome.overall(split := request.GET.get("split", PUBLIC))
    if not part or submission.is_trial or not sees_references(outcome.viewer, part.view, submission):
        raise Http404(gettext("There is no error analysis here, because the references are secret."))
    if submission.has_expired:
        raise Http404(gettext("Its file is no longer kept."))
    evaluation, track = outcome.evaluation_of(split), submission.track
    whole = results_of(evaluation, evaluation.board)
    [metric] = outcome.describe(evaluation.board.plan.ranking[:1])
    with (
        _ONE_AT_A_TIME,
        temporary_folder() as scratch,
        open_stored(evaluation, whole.test_set.only(split), scratch) as checked,
    ):
        found = analyse(whole.of_split(split), checked, metric, with_players=track.shares_inputs)
    columns = outcome.describe(
        [key for key in track.protocol.group_columns if key not in track.protocol.series]
    )
    context = {"challenge": track.challenge, "track": track, "submission": submission, "view": part.view}
    return render(request, "analysis/page.html", context | analysis_context(found, columns))
