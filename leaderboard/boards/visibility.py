"""Who may see a score. Every page, API reply, export and chart asks `visible_metrics`."""

from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser
from django.db.models import Exists, OuterRef, Q, QuerySet

from evaluator.comparing import too_few
from evaluator.messages import Message, gettext_noop, message
from evaluator.statistics.flips import FEWEST_UNITS
from evaluator.testset import PUBLIC, SAMPLE
from leaderboard.accounts.models import User
from leaderboard.boards.models import STANDS_OPENLY, WHOLE, Aggregate, View
from leaderboard.challenges.models import Challenge
from leaderboard.submissions.models import ELIGIBLE, Evaluation, Submission, Visibility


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
    is_whole = board.state in WHOLE
    if view.is_withheld or not is_open or not (is_own or (is_whole and (entry is None or is_listed(entry)))):
        return []
    return [m.key for m in metrics if not m.across_speakers or sees_speaker_statistics(viewer, view)]


def sees_speaker_statistics(viewer: Viewer, view: View) -> bool:
    """Those that weigh each speaker alike, in which a small one stands out."""
    return viewer.is_organizer or not view.withholds_speaker_statistics


def why_no_statistics(viewer: Viewer, view: View) -> Message | None:
    """Why a view whose scores the viewer sees has no intervals, marks or tests for them."""
    if view.units < FEWEST_UNITS:
        return too_few(view.units, view.has_speakers)
    if viewer.is_organizer or not view.withholds_intervals:
        return None
    template = gettext_noop(
        "Intervals and tests are not shown here, because they would give away scores on fewer than "
        "%(size)s utterances."
    )
    return message("statistics_withheld", template, size=view.board.track.min_group_size)


def sees_references(viewer: Viewer, view: View, entry: Submission) -> bool:
    """Of a split, beside an entry's own outputs."""
    is_allowed = view.board.track.references_visible and viewer.is_insider(entry.team_id)
    # A bundle could write its hidden inputs into its outputs.
    could_tell = entry.is_run and not (view.board.track.shares_inputs and view.board.track.takes_outputs)
    return (
        is_allowed and (viewer.is_organizer or not could_tell) and bool(visible_metrics(viewer, view, entry))
    )


def sees_inner_workings(viewer: Viewer, evaluation: Evaluation) -> bool:
    """Its log, notices, progress and cause of failure, through which a bundle could spell out hidden data."""
    return viewer.is_organizer or not evaluation.has_hidden_input


def listed_entries() -> QuerySet[Submission]:
    """An entry that has been on a board keeps its page, so that it can be cited.

    A team's other tries have none.
    """
    stands = Aggregate.objects.filter(STANDS_OPENLY, submission=OuterRef("id"))
    return Submission.objects.filter(ELIGIBLE, Q(has_stood=True) | Q(team=None) | Exists(stands))


def is_listed(entry: Submission) -> bool:
    if entry.known_to_be_listed is None:
        entry.known_to_be_listed = listed_entries().filter(id=entry.id).exists()
    return entry.known_to_be_listed
