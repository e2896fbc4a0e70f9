"""Who may see a score. Every page and API reply asks `visible_metrics`."""

from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser

from evaluator.testset import PUBLIC, SAMPLE
from leaderboard.accounts.models import User
from leaderboard.boards.models import View
from leaderboard.challenges.models import Challenge
from leaderboard.challenges.teams import team_of
from leaderboard.submissions.models import Evaluation


@dataclass(frozen=True)
class Viewer:
    """What a person is to one challenge."""

    is_organizer: bool = False
    team_id: int | None = None

    def owns(self, team_id: int | None) -> bool:
        return team_id is not None and team_id == self.team_id

    @classmethod
    def of(cls, user: User | AnonymousUser, challenge: Challenge) -> "Viewer":
        if not isinstance(user, User):
            return cls()
        team = team_of(user, challenge)
        is_organizer = user.is_organizer and challenge.organizers.filter(id=user.id).exists()
        return cls(is_organizer, team.id if team else None)


def visible_metrics(viewer: Viewer, view: View) -> list[str]:
    """The keys that the viewer may read in a view. With none, not even its order may be shown."""
    metrics = view.board.track.protocol.select(view.board.plan.metrics)
    if viewer.is_organizer or view.split == SAMPLE:
        return [metric.key for metric in metrics]
    if view.is_withheld or (view.split != PUBLIC and not view.board.round.revealed):
        return []
    return [m.key for m in metrics if not (m.across_speakers and view.withholds_speaker_statistics)]


def sees_inner_workings(viewer: Viewer, evaluation: Evaluation) -> bool:
    """Its log, notices, progress and cause of failure, through which a bundle could spell out hidden data."""
    return viewer.is_organizer or not evaluation.has_hidden_input
