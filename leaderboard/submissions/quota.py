"""The daily quota of a team on a track, by UTC day."""

from datetime import UTC, datetime, time, timedelta

from django.db.models import QuerySet
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal
from leaderboard.challenges.lookups import in_utc
from leaderboard.challenges.models import Board, Team
from leaderboard.submissions.models import Fault, Kind, Submission


class OverQuota(Refusal):
    def __init__(self, template: str, limit: int, renews_at: datetime) -> None:
        super().__init__("over_quota", template, limit=limit, time=in_utc(renews_at))
        self.renews_at = renews_at


def submissions_left(team: Team | None, board: Board, moment: datetime) -> int:
    spent = _today(team, board, moment).filter(spends_quota=True).count()
    return max(0, board.round.submissions_per_day - spent)


def trials_left(team: Team | None, board: Board, moment: datetime) -> int:
    return _free_runs_left(_today(team, board, moment).filter(is_trial=True), board)


def require_quota(team: Team | None, board: Board, moment: datetime, is_trial: bool = False) -> None:
    if is_trial and not trials_left(team, board, moment):
        template = gettext_noop(
            "Your team has used today's trials on this track (%(limit)s a day). Try again from %(time)s."
        )
        raise OverQuota(template, board.track.rules.trials_per_day, _day_of(moment)[1])
    if not is_trial and not submissions_left(team, board, moment):
        template = gettext_noop(
            "Your team has used today's quota on this track (%(limit)s a day). Submit again from %(time)s."
        )
        raise OverQuota(template, board.round.submissions_per_day, _day_of(moment)[1])


def require_free_failures(team: Team, board: Board, moment: datetime) -> None:
    """A bundle that fails on the sample split costs no quota, which would make a trial with no limit."""
    failed = _today(team, board, moment).filter(is_trial=False, spends_quota=False).exclude(kind=Kind.OUTPUTS)
    if not _free_runs_left(failed, board):
        template = gettext_noop(
            "%(limit)s of your team's bundles have failed here today. Submit again from %(time)s, "
            "and try it with `avboard score` first."
        )
        raise OverQuota(template, board.track.rules.trials_per_day, _day_of(moment)[1])


def _free_runs_left(runs: QuerySet[Submission], board: Board) -> int:
    return max(0, board.track.rules.trials_per_day - runs.exclude(fault=Fault.SERVICE).count())


def _today(team: Team | None, board: Board, moment: datetime) -> QuerySet[Submission]:
    if team is None:
        return Submission.objects.none()
    start, end = _day_of(moment)
    return team.submissions.filter(
        track=board.track_id, round=board.round_id, created_at__gte=start, created_at__lt=end
    )


def _day_of(moment: datetime) -> tuple[datetime, datetime]:
    start = datetime.combine(moment.astimezone(UTC).date(), time(), UTC)
    return start, start + timedelta(days=1)
