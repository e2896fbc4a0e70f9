"""Deletes the audio and bundles of entries that no longer matter, on tracks that ask for it. Results stay."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from evaluator.testset import PRIVATE, PUBLIC
from leaderboard.boards.models import Aggregate
from leaderboard.boards.publishing import lock_boards
from leaderboard.challenges.models import Track
from leaderboard.files.keeping import discard_on_commit
from leaderboard.submissions.models import UNFINISHED, Fault, Kind, Run, Submission

EXPIRED_AT_ONCE = 100


def expire_files() -> None:
    for track in Track.objects.exclude(keep_files_days=None).select_related("challenge"):
        if not _expendable(track).exists():
            continue
        with transaction.atomic():
            lock_boards(track.challenge, track=track)
            for submission in _expendable(track)[:EXPIRED_AT_ONCE]:
                discard_on_commit(submission.file)
                for run in Run.objects.filter(evaluation__submission=submission):
                    discard_on_commit(run.outputs)


def _expendable(track: Track) -> QuerySet[Submission]:
    cutoff = Now() - timedelta(days=track.keep_files_days or 0)
    old = track.submissions.filter(created_at__lt=cutoff, is_final=False).exclude(file="")
    if not track.protocol.takes_audio:
        old = old.exclude(kind=Kind.OUTPUTS)
    # Which files stay would tell a blind round's best entry, or that a bundle failed on the private split.
    with_private = [board.round_id for board in track.boards.all() if PRIVATE in board.test_set.split_sizes]
    could_tell = Q(round__blind=True) | (Q(round__in=with_private) & ~Q(kind=Kind.OUTPUTS))
    may_come_back = Q(fault=Fault.SERVICE) | ~Q(disqualification="") | ~Q(team__disqualification="")
    return (
        old.exclude(could_tell, round__revealed=False)
        .exclude(may_come_back)
        .exclude(evaluations__shards__state__in=UNFINISHED)
        .exclude(Exists(_best(track).filter(submission=OuterRef("pk"))))
    )


def _best(track: Track) -> QuerySet[Aggregate]:
    """Those that stand, and those that would if their team chose otherwise."""
    overall = Aggregate.objects.filter(view__grouping="")
    if track.protocol.is_pooled:
        return overall.filter(is_standing=True)
    as_good = overall.filter(
        view=OuterRef("view"),
        team=OuterRef("team"),
        division=OuterRef("division"),
        is_standing=True,
        sort_value__lte=OuterRef("sort_value"),
    )
    return overall.filter(Q(is_standing=True) | (Q(view__split=PUBLIC) & ~Exists(as_good)))
