"""What became of a submission, as far as one viewer may know."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.utils.translation import gettext, gettext_noop

from evaluator.checkpoints.missing_video import CONDITIONS
from evaluator.checkpoints.profile import Figure, Profile
from evaluator.messages import Message, message
from evaluator.protocols.base import Metric, Scores
from evaluator.results import Results
from evaluator.testset import PRIVATE, PUBLIC
from leaderboard.boards.models import View
from leaderboard.boards.publishing import results_of
from leaderboard.boards.standings import shown_scores
from leaderboard.boards.visibility import Viewer, sees_inner_workings, visible_metrics
from leaderboard.submissions.endings import HIDDEN_FAILURE
from leaderboard.submissions.fleet import why_no_bundles
from leaderboard.submissions.models import Evaluation, Run, Shard, ShardState, Submission
from leaderboard.submissions.workload import Workload


@dataclass(frozen=True)
class Part:
    """The scores of one split, or of one group in it."""

    view: View
    scores: Scores
    unavailable: dict[str, str]
    intervals: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    submission: Submission
    viewer: Viewer
    # The leading one, and all of those on its board.
    evaluation: Evaluation
    evaluations: list[Evaluation]
    parts: list[Part]
    hidden_public_groups: int
    rank: int | None
    workload: Workload

    @property
    def is_own(self) -> bool:
        return self.viewer.owns(self.submission.team_id)

    @property
    def team_is_shown(self) -> bool:
        return self.viewer.sees_team_of(self.submission.team_id, self.submission.visibility)

    @property
    def team_name(self) -> str:
        if not self.team_is_shown:
            return gettext("Anonymous")
        return self.submission.team.name if self.submission.team else "avboard"

    @property
    def faults(self) -> list[str]:
        """For organizers: why its work failed, on our side or the bundle's."""
        if not self.viewer.is_organizer:
            return []
        evaluations = self.submission.evaluations.filter(board__in=self.submission.track.boards.working())
        shards = (
            Shard.objects.filter(evaluation__in=evaluations).exclude(error="").exclude(state=ShardState.DONE)
        )
        causes = [Message.from_json(each.failure).render(gettext) for each in evaluations if each.failure]
        return list(dict.fromkeys([*causes, *shards.values_list("error", flat=True)]))

    def overall(self, split: str = PUBLIC) -> Part | None:
        return next(
            (part for part in self.parts if part.view.split == split and not part.view.grouping), None
        )

    def evaluation_of(self, split: str) -> Evaluation:
        return next(each for each in self.evaluations if each.is_ranked and each.split in ("", split))

    def results_on(self, split: str, key: str = "") -> Results:
        """Per utterance, whatever the viewer may see. With a key, only of that metric's stage."""
        return results_of(self.evaluation_of(split), self.evaluation.board, key).of_split(split)

    def groups(self, split: str = PUBLIC) -> dict[str, list[Part]]:
        by_grouping: dict[str, list[Part]] = {}
        for part in self.parts:
            if part.view.split == split and part.view.grouping:
                by_grouping.setdefault(part.view.grouping, []).append(part)
        return by_grouping

    def describe(self, keys: Sequence[str]) -> list[Metric]:
        """Nothing is self-reported where the service ran the adaptation."""
        metrics = self.evaluation.board.describe(keys)
        return (
            [replace(metric, self_reported=False) for metric in metrics]
            if self.submission.is_run
            else metrics
        )

    @property
    def notices(self) -> list[str]:
        leads = [each for each in self._open if each.leads]
        stored = [notice for each in leads for notice in each.upload_notices]
        stored += [notice for each in leads for notice in each.result_notices if self.parts]
        notices = [Message.from_json(notice) for notice in stored]
        if self._sees(PRIVATE) and any(each.split == PRIVATE and each.failure for each in self.evaluations):
            notices.append(
                message(
                    "private_failure",
                    gettext_noop("On the private split: %(failure)s"),
                    failure=HIDDEN_FAILURE,
                )
            )
        if self.submission.is_run and self.submission.is_pending and (reason := why_no_bundles()):
            notices.append(reason)
        return [notice.render(gettext) for notice in notices]

    @property
    def log(self) -> str:
        if not self.submission.is_run:
            return ""
        logs = dict(Run.objects.filter(evaluation__in=self._open).values_list("evaluation", "log"))
        return "\n".join(
            f"[avboard] {each.split} {each.condition}".strip()
            + "\n"
            + logs[each.id]
            + (
                f"[avboard] {Message.from_json(each.failure).render(gettext)}\n"
                if each.failure and each.has_hidden_input
                else ""
            )
            for each in self._open
            if each.id in logs
        )

    @property
    def figures(self) -> list[Figure]:
        return Profile(**self.submission.profile).figures(gettext) if self.submission.profile else []

    @property
    def missing_video(self) -> list[dict[str, Any]]:
        visible = self._sees(PUBLIC)
        return [
            {
                "condition": each.condition,
                "title": CONDITIONS[each.condition].title.render(gettext),
                "metrics": shown_scores(each.scores or {}, None, visible),
                "has_failed": bool(each.failure),
            }
            for each in self.evaluations
            if each.condition and visible
        ]

    @property
    def _open(self) -> list[Evaluation]:
        return [each for each in self.evaluations if sees_inner_workings(self.viewer, each)]

    def _sees(self, split: str) -> list[str]:
        view = (
            self.evaluation.board.views.filter(split=split, grouping="").first()
            if self.submission.is_run
            else None
        )
        return visible_metrics(self.viewer, view, self.submission) if view else []

    @property
    def unavailable(self) -> dict[str, str]:
        """The reason, for each metric that has no value and will get none."""
        for_all = {
            key: reason.render(gettext) for key, reason in self.evaluation.board.plan.unavailable.items()
        }
        return for_all | self.workload.skipped
