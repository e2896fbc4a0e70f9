"""Turns a passed trial into a submission, with no second upload."""

from django.utils.translation import gettext_noop

from evaluator.messages import Refusal
from leaderboard.accounts.models import User
from leaderboard.files.copies import on_disk
from leaderboard.files.disk import FileOnDisk
from leaderboard.files.scratch import temporary_folder
from leaderboard.submissions.descriptions import FIELDS
from leaderboard.submissions.entries import Entry
from leaderboard.submissions.intake import accept
from leaderboard.submissions.models import Fault, Status, Submission


class _AlreadySubmitted(Refusal):
    pass


def submit_trial(user: User, trial: Submission) -> tuple[Submission, bool]:
    """The submission, and whether it is new. A repeat spends no quota."""

    def link(submission: Submission) -> None:
        if submission_from(trial):  # The board is locked by now.
            raise _AlreadySubmitted("repeated", "")
        is_same_model = submission.architecture_sha256 == trial.architecture_sha256
        measured = {"profile": trial.profile, "lookahead_ms": trial.lookahead_ms} if is_same_model else {}
        Submission.objects.filter(id=submission.id).update(trial=trial, **measured)

    if earlier := submission_from(trial):
        return earlier, False
    if not (trial.is_trial and trial.status == Status.SCORED):
        raise Refusal("not_a_passed_trial", gettext_noop("Only a trial that has passed can be submitted."))
    described = {name: getattr(trial, name) for name in FIELDS}
    entry = Entry(
        has_passed_trial=True, declarations=trial.declarations, architecture=trial.architecture, **described
    )
    expired = Refusal(
        "trial_expired",
        gettext_noop("Only the files of your latest trials are kept. Upload this bundle again."),
    )
    if not trial.file:
        raise expired
    try:
        with temporary_folder() as scratch, on_disk(str(trial.file.name), scratch).open("rb") as stored:
            return accept(
                user, trial.track, FileOnDisk(stored, trial.file_name, trial.file_sha256), entry, link
            ), True
    except FileNotFoundError:
        raise expired from None
    except Refusal:
        if earlier := submission_from(trial):
            return earlier, False
        raise


def submission_from(trial: Submission) -> Submission | None:
    """In the round that is open."""
    made = Submission.objects.filter(trial=trial, spends_quota=True).exclude(fault=Fault.SERVICE)
    return next((found for found in made.select_related("round") if found.round.state == "open"), None)
