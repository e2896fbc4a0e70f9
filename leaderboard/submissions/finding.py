"""Looks up submissions and their outcomes for one viewer."""

from collections.abc import Sequence

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils.translation import gettext

from evaluator.messages import Message
from evaluator.protocols.base import Scores
from evaluator.testset import PUBLIC, SAMPLE
from leaderboard.accounts.models import User
from leaderboard.boards.models import Aggregate, View
from leaderboard.boards.standings import rank_of, shown_scores
from leaderboard.boards.visibility import Viewer, visible_metrics, why_no_statistics
from leaderboard.challenges.lookups import challenges_for
from leaderboard.submissions.models import UNFINISHED, Evaluation, Shard, Submission
from leaderboard.submissions.outcomes import Outcome, Part
from leaderboard.submissions.workload import leading, shards_by_evaluation, standing, workload_of


def own_submissions(user: User) -> QuerySet[Submission]:
    teams = user.memberships.values("team")
    return _submissions().filter(Q(team__in=teams) | Q(team__merged_into__in=teams)).order_by("-id")


def find_own(user: User, id_: int) -> Submission:
    if submission := own_submissions(user).filter(id=id_).first():
        return submission
    raise _no_submission(id_)


def find_outcome(user: User | AnonymousUser, id_: int) -> Outcome:
    """A submission is its team's and its organizers'. To anyone else it does not exist."""
    submission = _submissions().filter(id=id_).first()
    viewer = submission and Viewer.of(user, submission.track.challenge)
    if not submission or not viewer or not viewer.is_insider(submission.team_id):
        raise _no_submission(id_)
    return _outcome(submission, viewer)


def find_result(user: User | AnonymousUser, id_: int, version: str = "") -> Outcome:
    """An entry that has scores which this viewer may see. `version` names one of its board."""
    submission = (
        _submissions().filter(id=id_, track__challenge__in=challenges_for(user), is_trial=False).first()
    )
    outcome = submission and _outcome(submission, Viewer.of(user, submission.track.challenge), version)
    if not outcome or not outcome.parts:
        raise _no_result(id_)
    return outcome


def _outcome(submission: Submission, viewer: Viewer, version: str = "") -> Outcome:
    found = list(
        submission.evaluations.select_related("board__round", "board__track", "board__test_set").order_by(
            "id"
        )
    )
    if not (found := [each for each in found if version in ("", str(each.board.version))]):
        raise _no_result(submission.id)
    evaluation = leading(found)
    evaluations = [each for each in found if each.board_id == evaluation.board_id]
    # A worker may finish between these queries. In this order, no metric is missing without being pending.
    shards = shards_by_evaluation(each for each in evaluations if each.leads)
    workload = workload_of(submission, evaluation, shards[evaluation.id])
    if any(s.stage == Shard.PROFILE and s.state in UNFINISHED for own in shards.values() for s in own):
        workload.pending.append("profile")
    elif submission.is_run:
        submission.refresh_from_db(fields=["profile"])
    if any(each.condition and not (each.scored_at or each.failure) for each in evaluations):
        workload.pending.append("missing_video")
    on_board = submission.aggregates.filter(view__board=evaluation.board)
    aggregates = [] if submission.is_pending else on_board.select_related("view").order_by("view__position")
    parts, hidden, rank = _trial_parts(evaluation, viewer), 0, None
    for aggregate in aggregates:
        aggregate.view.board, aggregate.submission = evaluation.board, submission
        if part := _visible_part(aggregate, viewer):
            parts.append(part)
        if aggregate.view.split == PUBLIC:
            hidden += part is None and aggregate.view.is_withheld
            if (
                part
                and aggregate.is_standing
                and not aggregate.view.grouping
                and visible_metrics(viewer, aggregate.view)
            ):
                rank = rank_of(aggregate.view, aggregate.division, aggregate.sort_value)
    return Outcome(submission, viewer, evaluation, evaluations, parts, hidden, rank, workload)


def pending_metrics(submissions: Sequence[Submission]) -> dict[int, list[str]]:
    evaluations = Evaluation.objects.filter(submission__in=submissions).select_related("board").order_by("id")
    latest = {each.submission_id: each for each in sorted(evaluations, key=standing) if each.leads}
    shards = shards_by_evaluation(latest.values())
    return {s.id: workload_of(s, latest[s.id], shards[latest[s.id].id]).pending for s in submissions}


def public_scores(user: User, submissions: Sequence[Submission]) -> dict[int, Scores]:
    """The overall public scores of each of the user's submissions that has them."""
    challenges = {submission.track.challenge for submission in submissions}
    viewers = {challenge.id: Viewer.of(user, challenge) for challenge in challenges}
    ended = [submission for submission in submissions if not submission.is_pending]
    aggregates = Aggregate.objects.filter(
        submission__in=ended, view__split=PUBLIC, view__grouping=""
    ).select_related("view__board__round", "view__board__track", "submission", "evaluation__board")
    return {
        aggregate.submission_id: part.scores
        for aggregate in sorted(aggregates, key=lambda found: standing(found.evaluation))
        if (part := _visible_part(aggregate, viewers[aggregate.view.board.track.challenge_id]))
    } | {
        evaluation.submission_id: part.scores
        for evaluation in Evaluation.objects.filter(
            submission__in=[s for s in ended if s.is_trial]
        ).select_related("board__track", "board__test_set", "submission")
        for part in _trial_parts(evaluation, viewers[evaluation.board.track.challenge_id])
    }


def _no_submission(id_: int) -> Http404:
    return Http404(gettext("You have no submission %(id)s.") % {"id": id_})


def _no_result(id_: int) -> Http404:
    return Http404(gettext("There is no public result %(id)s.") % {"id": id_})


def _trial_parts(evaluation: Evaluation, viewer: Viewer) -> list[Part]:
    if evaluation.split != SAMPLE or not evaluation.scores:
        return []
    view = View(board=evaluation.board, split=SAMPLE, size=evaluation.board.test_set.split_sizes[SAMPLE])
    return [
        Part(
            view,
            shown_scores(evaluation.scores, None, visible_metrics(viewer, view, evaluation.submission)),
            {},
        )
    ]


def _submissions() -> QuerySet[Submission]:
    return Submission.objects.select_related("team", "round", "track__challenge")


def _visible_part(aggregate: Aggregate, viewer: Viewer) -> Part | None:
    if not (metrics := visible_metrics(viewer, aggregate.view, aggregate.submission)):
        return None
    reasons = {key: aggregate.unavailable[key] for key in metrics if key in aggregate.unavailable}
    return Part(
        aggregate.view,
        shown_scores(aggregate.scores, aggregate.pool_value, metrics),
        {key: Message.from_json(reason).render(gettext) for key, reason in reasons.items()},
        {} if why_no_statistics(viewer, aggregate.view) else aggregate.intervals,
    )
