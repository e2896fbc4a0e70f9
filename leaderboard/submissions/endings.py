"""Ends work that cannot be finished. Call with the board locked."""

from django.db.models import F
from django.utils.translation import gettext, gettext_noop

from evaluator.messages import Message, message
from leaderboard.files.keeping import discard_on_commit
from leaderboard.mail.outbox import notify
from leaderboard.submissions.models import UNFINISHED, Fault, Shard, ShardState, Status, Submission
from leaderboard.teams.models import Team

# How and when a bundle fails could spell out hidden data, so its owner learns only that it did.
HIDDEN_FAILURE = message(
    "failed_on_hidden_data",
    gettext_noop(
        "The bundle passed on the sample split, but its run on hidden data did not give a score. Only the "
        "organizers can see why. Check its time, memory and outputs on long and unusual inputs."
    ),
)


def abandon(shard: Shard, status: Status, fault: Fault, explanation: Message) -> None:
    """Ends the evaluation unscored, and its submission if it leads. One that ranks only loses this stage."""
    evaluation = shard.evaluation
    unfinished = evaluation.shards.filter(state__in=UNFINISHED)
    if evaluation.scored_at or shard.is_optional_profile:
        unfinished.filter(stage=shard.stage).update(state=ShardState.ABANDONED)
        return
    unfinished.update(state=ShardState.ABANDONED)
    evaluation.failure = explanation.to_json()
    evaluation.save(update_fields=["failure"])
    if not evaluation.leads or evaluation.is_carried:
        return
    is_free = not evaluation.has_hidden_input
    if is_free and fault == Fault.SUBMISSION:
        # It cost no quota, so keeping it would let one user fill the disk.
        discard_on_commit(evaluation.submission.file)
    Submission.objects.filter(id=evaluation.submission_id).update(
        status=status if is_free else Status.FAILED,
        fault=fault,
        explanation=(explanation if is_free else HIDDEN_FAILURE).to_json(),
        spends_quota=not is_free,
        # Our own failure can be retried, and must not cost a team its choice.
        is_final=F("is_final") if fault == Fault.SERVICE else False,
    )
    if (team := evaluation.submission.team) and not evaluation.submission.is_trial:
        _tell(team, Submission.objects.get(id=evaluation.submission_id))


def _tell(team: Team, submission: Submission) -> None:
    def compose() -> tuple[str, str]:
        subject = gettext("“%(name)s” has no score") % {"name": submission.name}
        return subject, submission.message

    notify(team.members, compose, submission.get_absolute_url())
