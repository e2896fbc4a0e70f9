"""Who may see a score. Every page, API reply, export and chart asks `visible_metrics`."""

from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q

from evaluator.testset import PUBLIC, SAMPLE
from leaderboard.accounts.models import User
from leaderboard.boards.models import View
from leaderboard.challenges.models import BoardState, Challenge
from leaderboard.submissions.models import Evaluation, Submission, Visibility


@dataclass(frozen=True)
class Viewer:
    """What a person is to one challenge."""

    is_organizer: bool = False
    # Their team, and those that it has absorbed.
    team_ids: frozenset[int] = frozenset()

    def owns(self, team_id: int | None) -> bool:
        return team_id in self.team_ids

    def is_insider(self, team_id: int | None) -> bool:
        return self.is_organizer or self.owns(team_id)

    def sees_team_of(self, team_id: int | None, visibility: str) -> bool:
        return visibility != Visibility.ANONYMOUS or self.is_insider(team_id)

    @classmethod
    def of(cls, user: User | AnonymousUser, challenge: Challenge) -> "Viewer":
        if not isinstance(user, User):
            return cls()
        own = user.memberships.values("team")
        teams = challenge.teams.filter(Q(id__in=own) | Q(merged_into__in=own))
        return cls(challenge.is_organized_by(user), frozenset(teams.values_list("id", flat=True)))


def visible_metrics(viewer: Viewer, view: View, entry: Submission | None = None) -> list[str]:
    """The keys that the viewer may read in a view: of its ranking, or of one entry.

    With none, not even its order may be shown.
    """
    board = view.board
    metrics = board.track.protocol.select(board.plan.metrics)
    is_own = entry is not None and viewer.owns(entry.team_id)
    if viewer.is_organizer or (is_own and view.split == SAMPLE):
        return [metric.key for metric in metrics]
    is_open = board.round.revealed or (view.split == PUBLIC and not board.round.blind)
    is_whole = board.state in (BoardState.CURRENT, BoardState.SUPERSEDED)
    if view.is_withheld or not is_open or not (is_own or (is_whole and (entry is None or _is_listed(entry)))):
        return []
    return [m.key for m in metrics if not (m.across_speakers and view.withholds_speaker_statistics)]


def sees_inner_workings(viewer: Viewer, evaluation: Evaluation) -> bool:
    """Its log, notices, progress and cause of failure, through which a bundle could spell out hidden data."""
    return viewer.is_organizer or not evaluation.has_hidden_input


def _is_listed(entry: Submission) -> bool:
    """An entry that has been on a board keeps its page, so that it can be cited.

    A team's other tries have none.
    """
    was_shown = entry.has_stood or (entry.is_final and entry.round.revealed)
    return was_shown and entry.may_stand
