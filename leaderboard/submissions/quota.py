"""A team's quotas on a track in a round: by UTC day, in all, and in compute time."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from math import ceil

from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils.translation import gettext_noop

from evaluator.testset import PUBLIC
from leaderboard.challenges.lookups import in_utc
from leaderboard.challenges.models import Board
from leaderboard.refusals import OverQuota
from leaderboard.submissions.models import PENDING, Fault, Kind, Run, Submission
from leaderboard.teams.models import Grant, Team


@dataclass(frozen=True)
class Allowance:
    """What is left. None is no limit."""

    today: int
    in_round: int | None
    granted: int
    trials: int
    compute_minutes: int | None

    @property
    def regular(self) -> int:
        return self.today if self.in_round is None else min(self.today, self.in_round)

    @property
    def submissions(self) -> int:
        return self.regular + self.granted


def allowance(team: Team | None, board: Board, moment: datetime) -> Allowance:
    round_, rules, regular = board.round, board.track.open_rules, Q(spends_quota=True, is_granted=False)
    used = _submissions(team, board).aggregate(
        today=Count("id", filter=regular & _on_day_of(moment)),
        in_round=Count("id", filter=regular),
        granted=Count("id", filter=Q(spends_quota=True, is_granted=True)),
        trials=Count("id", filter=Q(is_trial=True) & _on_day_of(moment) & ~Q(fault=Fault.SERVICE)),
    )
    most, minutes = round_.submissions_per_round, _minutes_left(team, board)
    return Allowance(
        max(0, round_.submissions_per_day - used["today"]),
        None if most is None else max(0, most - used["in_round"]),
        max(0, _granted(team, board, "submissions") - used["granted"]),
        max(0, rules.trials_per_day - used["trials"]) if rules else 0,
        None if minutes is None else max(0, minutes),
    )


def require_quota(team: Team | None, board: Board, moment: datetime, is_trial: bool = False) -> Allowance:
    left, round_ = allowance(team, board, moment), board.round
    if is_trial and not left.trials:
        template = gettext_noop(
            "Your team has used today's trials on this track (%(limit)s a day). Try again from %(time)s."
        )
        raise _until_tomorrow(template, board.track.rules.trials_per_day, moment)
    if is_trial or left.submissions:
        return left
    if left.in_round == 0:
        template = gettext_noop("Your team has used this round's quota on this track (%(limit)s in all).")
        raise OverQuota("over_quota", template, limit=round_.submissions_per_round or 0)
    template = gettext_noop(
        "Your team has used today's quota on this track (%(limit)s a day). Submit again from %(time)s."
    )
    raise _until_tomorrow(template, round_.submissions_per_day, moment)


def require_run(team: Team, board: Board, moment: datetime, has_passed_trial: bool) -> None:
    """For a bundle that is not a trial."""
    runs = _submissions(team, board).filter(is_trial=False).exclude(kind=Kind.OUTPUTS)
    failed = runs.filter(_on_day_of(moment), spends_quota=False, trial__isnull=not has_passed_trial).exclude(
        fault=Fault.SERVICE
    )
    # One that fails on the sample split costs no quota, which would make it a trial with no limit.
    if failed.count() >= (most := board.track.rules.trials_per_day):
        template = gettext_noop(
            "%(limit)s of your team's bundles ended here with no score today. Submit again from %(time)s."
        )
        raise _until_tomorrow(template, most, moment)
    if (minutes := _minutes_left(team, board)) is None:
        return
    if minutes <= 0:
        template = gettext_noop(
            "Your team has used this round's compute time on this track (%(limit)s minutes)."
        )
        raise OverQuota("over_quota", template, limit=board.round.compute_minutes or 0)
    if runs.filter(status__in=PENDING).exists():
        template = gettext_noop(
            "Compute time is limited here, so your team runs one bundle at a time. Wait for the other."
        )
        raise OverQuota("over_quota", template)


def is_within_quota(team: Team, board: Board) -> bool:
    regular, round_ = _submissions(team, board).filter(spends_quota=True, is_granted=False), board.round
    days = regular.values(day=TruncDate("created_at", tzinfo=UTC)).annotate(count=Count("id"))
    counts = [day["count"] for day in days]
    return (
        max(counts, default=0) <= round_.submissions_per_day
        and sum(counts) <= (round_.submissions_per_round or sum(counts))
        and (_minutes_left(team, board) or 0) >= 0
    )


def _minutes_left(team: Team | None, board: Board) -> int | None:
    """Only the public split's run counts: the private one's time is a secret."""
    if board.round.compute_minutes is None:
        return None
    runs = Run.objects.filter(
        evaluation__submission__in=_submissions(team, board),
        evaluation__split=PUBLIC,
        evaluation__condition="",
    )
    used = ceil((runs.aggregate(total=Sum("seconds"))["total"] or 0) / 60)
    return board.round.compute_minutes + _granted(team, board, "compute_minutes") - used


def _granted(team: Team | None, board: Board, field: str) -> int:
    grants = Grant.objects.filter(team=team, track=board.track_id, round=board.round_id)
    return int(grants.aggregate(total=Sum(field))["total"] or 0) if team else 0


def _submissions(team: Team | None, board: Board) -> QuerySet[Submission]:
    return (
        team.submissions.filter(track=board.track_id, round=board.round_id)
        if team
        else Submission.objects.none()
    )


def _on_day_of(moment: datetime) -> Q:
    return Q(
        created_at__gte=_midnight_after(moment) - timedelta(days=1), created_at__lt=_midnight_after(moment)
    )


def _midnight_after(moment: datetime) -> datetime:
    return datetime.combine(moment.astimezone(UTC).date() + timedelta(days=1), time(), UTC)


def _until_tomorrow(template: str, limit: int, moment: datetime) -> OverQuota:
    refusal = OverQuota("over_quota", template, limit=limit, time=in_utc(_midnight_after(moment)))
    refusal.renews_at = _midnight_after(moment)
    return refusal
