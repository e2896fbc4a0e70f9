"""What is still to come for an evaluation, and how far the work in hand has got."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.utils import timezone
from django.utils.translation import gettext

from leaderboard.challenges.models import BoardState
from leaderboard.submissions.models import UNFINISHED, Evaluation, Shard, ShardState, Status, Submission


@dataclass(frozen=True)
class Progress:
    label: str
    done: int
    total: int
    seconds_left: int | None


@dataclass(frozen=True)
class Workload:
    pending: list[str]
    # The reason, for each metric of the board that this entry will not get.
    skipped: dict[str, str]
    progress: Progress | None


def shards_by_evaluation(evaluations: Iterable[Evaluation]) -> dict[int, list[Shard]]:
    found = defaultdict(list)
    for shard in Shard.objects.filter(evaluation__in=list(evaluations)).defer("tallies"):
        found[shard.evaluation_id].append(shard)
    return found


def leading(evaluations: Iterable[Evaluation]) -> Evaluation:
    """Of a submission's, the one that has its status."""
    return max((evaluation for evaluation in evaluations if evaluation.leads), key=standing)


def standing(evaluation: Evaluation) -> tuple[bool, bool, int]:
    """The highest leads. In a re-score, that is the old one until the board is replaced."""
    is_scored = evaluation.scored_at is not None
    return is_scored and evaluation.board.state == BoardState.CURRENT, is_scored, evaluation.id


def workload_of(submission: Submission, evaluation: Evaluation, shards: Sequence[Shard]) -> Workload:
    protocol, plan = submission.track.protocol, evaluation.board.plan
    if not (submission.is_pending or (submission.status == Status.SCORED and not submission.is_trial)):
        return Workload([], {}, None)
    labels = {stage.name: gettext(stage.label) for stage in protocol.stages} | {
        Shard.CHECK: gettext("Checking the files"),
        Shard.PROFILE: gettext("Measuring the profile"),
        Shard.RUN: gettext("Running on hidden data")
        if evaluation.has_hidden_input
        else gettext("Running on the sample split"),
    }
    # Which further metrics an entry gets can tell that it is its team's best.
    is_blind = submission.round.blind and not submission.round.revealed and not submission.is_pending
    if is_blind:
        return Workload([], {}, None)
    if not protocol.takes_audio or submission.is_trial:
        progress = _progress(shards, labels, evaluation) if submission.is_run else None
        return Workload(list(plan.ranking) if submission.is_pending else [], {}, progress)

    pending: list[str] = []
    skipped: dict[str, str] = {}
    for stage in plan.stages(protocol):
        keys = [key for key in stage.keys if key in plan.metrics]
        states = {shard.state for shard in shards if shard.stage == stage.name}
        if submission.is_pending or states.intersection(UNFINISHED):
            pending += keys
        elif submission.has_expired and states != {ShardState.DONE}:
            skipped |= dict.fromkeys(keys, gettext("Its file is no longer kept."))
        elif ShardState.ABANDONED in states:
            skipped |= dict.fromkeys(
                keys, gettext("Measuring it did not finish on our side. Tell the organizers.")
            )
        elif not states:
            skipped |= dict.fromkeys(keys, gettext("This round measures it only for each team's best entry."))
    return Workload(pending, skipped, _progress(shards, labels, evaluation))


def _progress(shards: Sequence[Shard], labels: dict[str, str], evaluation: Evaluation) -> Progress | None:
    unfinished = [shard for shard in shards if shard.state in UNFINISHED and not shard.is_optional_profile]
    if not unfinished:
        return None
    stage = next((shard for shard in unfinished if shard.state == ShardState.RUNNING), unfinished[0]).stage
    own = [shard for shard in shards if shard.stage == stage]
    done, total = sum(shard.rows_done for shard in own), sum(shard.stop - shard.start for shard in own)
    if stage == Shard.RUN and evaluation.has_hidden_input:
        # A bundle sets its own pace, so it could signal through it.
        return Progress(labels[stage], 0, total, None)
    began = min((shard.started_at for shard in own if shard.started_at), default=None)
    left = (timezone.now() - began).total_seconds() * (total - done) / done if began and done else None
    return Progress(labels[stage], done, total, None if left is None else max(0, round(left)))
