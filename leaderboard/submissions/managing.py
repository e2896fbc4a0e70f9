"""What a team can do with its own entry. Once the round has closed, nothing that would change who stands."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal, message
from leaderboard.boards.ordering import restand
from leaderboard.boards.publishing import lock_boards
from leaderboard.files.keeping import discard_on_commit
from leaderboard.submissions.descriptions import clean_description
from leaderboard.submissions.models import UNFINISHED, Shard, ShardState, Status, Submission, Visibility
from leaderboard.submissions.rescoring import switch_if_whole


@contextmanager
def changing(submission: Submission) -> Iterator[None]:
    """Brings it up to date, and afterwards saves it and its place on the boards."""
    with transaction.atomic():
        boards = lock_boards(submission.track.challenge, track=submission.track, round=submission.round)
        submission.refresh_from_db()
        status = submission.status
        yield
        # A worker that claims a shard changes the status without the board's lock.
        kept = ("id", "status") if submission.status == status else ("id",)
        submission.save(
            update_fields=[f.name for f in Submission._meta.concrete_fields if f.name not in kept]
        )
        for board in boards:
            if submission.team_id:
                restand(board, submission.team_id)
            switch_if_whole(board)


def edit(submission: Submission, given: Mapping[str, Any]) -> None:
    """`given` may hold the fields of a description, and `final`."""
    changes = clean_description(given)
    with changing(submission):
        was_private = submission.visibility == Visibility.PRIVATE
        changes["name"] = changes.get("name") or submission.name
        if changes.get("training_condition", submission.training_condition) != submission.training_condition:
            _require_open(submission)
        for field, value in changes.items():
            setattr(submission, field, value)
        if was_private != (submission.visibility == Visibility.PRIVATE):
            _require_open(submission)
            submission.is_final = False
            submission.save(update_fields=["visibility", "is_final"])
        if given.get("final", submission.is_final) != submission.is_final:
            _choose(submission, given["final"])


def withdraw(submission: Submission) -> None:
    """Takes it off the boards for good. Its quota stays spent."""
    with changing(submission):
        _require_open(submission)
        if submission.status != Status.SCORED or submission.is_trial:
            raise Refusal(
                "not_scored",
                gettext_noop("Only a scored entry can be withdrawn. Cancel one that is waiting."),
            )
        submission.is_withdrawn, submission.is_final = True, False


def cancel(submission: Submission) -> None:
    with changing(submission):
        if submission.status == Status.CANCELLED:
            return
        if not submission.is_pending:
            raise Refusal(
                "not_pending",
                gettext_noop("It has ended, so it cannot be cancelled. A scored entry can be withdrawn."),
            )
        if not submission.is_trial:
            _require_open(submission)
        Shard.objects.filter(evaluation__submission=submission, state__in=UNFINISHED).update(
            state=ShardState.ABANDONED
        )
        has_run = any(
            each.has_hidden_input and each.shards.filter(attempt__gt=0)
            for each in submission.evaluations.all()
        )
        kept = gettext_noop("Its team cancelled it. It had had hidden input, so its quota stays spent.")
        returned = gettext_noop("Its team cancelled it, and it cost no quota.")
        submission.status, submission.spends_quota, submission.is_final = Status.CANCELLED, has_run, False
        submission.explanation = message("cancelled", kept if has_run else returned).to_json()
        discard_on_commit(submission.file)
        submission.file = ""


def _choose(submission: Submission, is_final: bool) -> None:
    _require_open(submission)
    if is_final and not (
        submission.may_stand and (submission.is_pending or submission.status == Status.SCORED)
    ):
        template = gettext_noop(
            "Only an entry that can be on the board can be final: not a trial, nor a private or ended one."
        )
        raise Refusal("cannot_be_final", template)
    if is_final and submission.has_expired:
        raise Refusal(
            "cannot_be_final", gettext_noop("Its file is no longer kept. Submit it again to choose it.")
        )
    most = 1 if submission.track.protocol.is_pooled else submission.round.final_entries
    others = Submission.objects.filter(
        team=submission.team_id, track=submission.track, round=submission.round, is_final=True
    )
    if is_final and most == 1:
        others.update(is_final=False)
    elif is_final and others.exclude(status=Status.FAILED).count() >= most:
        raise Refusal(
            "too_many_finals",
            gettext_noop("Your team has chosen its %(limit)s final entries. Drop one first."),
            limit=most,
        )
    submission.is_final = is_final


def _require_open(submission: Submission) -> None:
    if submission.round.state == "closed":
        raise Refusal(
            "round_closed",
            gettext_noop("The round has closed, so its entries stand as they are. Ask the organizers."),
        )
