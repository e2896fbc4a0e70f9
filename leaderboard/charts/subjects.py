"""Gathers what the pictures draw, and only what the viewer may see."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext

from evaluator.pictures import Picture, Scene, Subject
from evaluator.protocols.base import Tallies
from evaluator.testset import PUBLIC
from leaderboard.boards.models import Aggregate, View
from leaderboard.boards.publishing import results_of
from leaderboard.boards.selection import Selection
from leaderboard.boards.standings import BY_RANK, shown_scores, standing_in
from leaderboard.boards.visibility import Viewer, listed_entries, visible_metrics
from leaderboard.submissions.models import Evaluation, Submission
from leaderboard.submissions.outcomes import Outcome

LEADERS_DRAWN = 5


def board_scene(selection: Selection, picture: Picture) -> Scene:
    view, standing = selection.view, standing_in(selection).order_by(*BY_RANK)
    if not picture.is_of_field:
        leaders = list(standing.select_related("submission", "evaluation")[:LEADERS_DRAWN])
        return _scene(view, _in_detail(leaders, view, selection.viewer, None))
    if picture.name != "record":
        standing = standing.filter(submission__profile__isnull=False)
    elif view.split == PUBLIC:
        listed = listed_entries().filter(track=view.board.track_id).values("id")
        standing = view.aggregates.filter(
            selection.filters, division=selection.division.key, submission__in=listed
        )
    rows = standing.values_list("submission__name", "scores", "submission__profile", "submitted_at")
    return _scene(
        view,
        [
            Subject(name, shown_scores(scores, None, selection.metrics), profile=profile, submitted_at=at)
            for name, scores, profile, at in rows
        ],
    )


def entry_scene(outcome: Outcome, view: View) -> Scene:
    aggregate = view.aggregates.select_related("submission", "evaluation").get(submission=outcome.submission)
    return _scene(view, _in_detail([aggregate], view, outcome.viewer, outcome.submission))


def _scene(view: View, subjects: Sequence[Subject]) -> Scene:
    board = view.board
    return Scene(board.track.protocol, board.describe(board.plan.ranking)[0], subjects, gettext)


def _in_detail(
    aggregates: Sequence[Aggregate], view: View, viewer: Viewer, entry: Submission | None
) -> list[Subject]:
    """A group's view has only its own scores to draw."""
    board, metrics = view.board, visible_metrics(viewer, view, entry)
    ids = [each.submission_id for each in aggregates]
    groups: dict[int, dict[str, Any]] = defaultdict(partial(defaultdict, dict))
    conditions: dict[int, dict[str, Any]] = defaultdict(dict)
    if not view.grouping:
        views = {other.id: other for other in board.views.filter(~Q(grouping=""), split=view.split)}
        # Not by view too, or SQLite reads every team's rows in each.
        found = Aggregate.objects.filter(evaluation__in=[each.evaluation_id for each in aggregates]).order_by(
            "view__position"
        )
        for view_id, submission_id, scores in found.values_list("view", "submission", "scores"):
            if (other := views.get(view_id)) and (visible := visible_metrics(viewer, other, entry)):
                groups[submission_id][other.grouping][tuple(other.group)] = shown_scores(
                    scores, None, visible
                )
        for run in board.evaluations.filter(submission__in=ids, split=view.split).exclude(condition=""):
            conditions[run.submission_id][run.condition] = shown_scores(run.scores or {}, None, metrics)
    return [
        Subject(
            each.submission.name,
            shown_scores(each.scores, None, metrics),
            groups[each.submission_id],
            conditions[each.submission_id],
            tallies=partial(_tallies, each.evaluation, view),
        )
        for each in aggregates
    ]


def _tallies(evaluation: Evaluation, view: View) -> Tallies:
    return {} if view.grouping else results_of(evaluation, view.board).of_split(view.split).tallies
