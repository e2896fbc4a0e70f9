"""Decides what work a submission needs next, and queues it. Call with the board locked.

Audio goes from its check, to the stages that rank, to the rest. Transcripts were checked in their request.
A bundle has an evaluation for each run: on the sample split, then the public one, then the others.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from evaluator.checkpoints.missing_video import CONDITIONS
from evaluator.protocols.base import RUNNING, Stage
from evaluator.testset import PRIVATE, PUBLIC, SAMPLE
from leaderboard import broker
from leaderboard.boards.ordering import place_pool
from leaderboard.boards.publishing import publish, results_of
from leaderboard.challenges.models import Board
from leaderboard.challenges.testsets import load_split
from leaderboard.files.keeping import discard_on_commit
from leaderboard.submissions.models import Evaluation, Run, Shard, ShardState, Status, Submission
from leaderboard.submissions.turns import give_turns

# The lowest goes first. Each stage that does not rank adds its place among the stages, quickest first.
RANKING_PRIORITY, CARRIED_PRIORITY, PROFILE_PRIORITY, CONDITION_PRIORITY = 0, 20, 50, 100
# Within what SQLite lets one query name.
QUEUED_AT_ONCE = 5000
# A worker that is woken goes on through its queue, and the reaper wakes any more.
MOST_ANNOUNCED_PER_QUEUE = 100


def start(submission: Submission, board: Board) -> None:
    if submission.is_run:
        start_run(submission, board, SAMPLE)
    else:
        start_uploads([submission], board)


def start_uploads(submissions: Iterable[Submission], board: Board) -> None:
    """All together, since a re-score starts thousands while it holds up every other upload."""
    evaluations = Evaluation.objects.bulk_create(
        Evaluation(submission=submission, board=board, is_carried=submission.status == Status.SCORED)
        for submission in submissions
    )
    if board.track.protocol.takes_audio:
        _queue([_whole(evaluation, board, Shard.CHECK, "cpu") for evaluation in evaluations])
    else:
        _queue([shard for evaluation in evaluations for shard in _missing_shards(evaluation, board, ())])


def try_again(submission: Submission, board: Board) -> bool:
    """Queues what was given up, as new shards, which no old lease can write to. False if there is none."""
    if not (evaluations := list(submission.evaluations.filter(board=board))):
        start(submission, board)
        return True
    given_up = list(Shard.objects.filter(evaluation__in=evaluations, state=ShardState.ABANDONED))
    Shard.objects.filter(id__in=[shard.id for shard in given_up]).delete()
    kept = ("evaluation_id", "stage", "start", "stop", "queue", "priority")
    _queue([Shard(**{field: getattr(shard, field) for field in kept}) for shard in given_up])
    never_run = [evaluation for evaluation in evaluations if evaluation.repeats_failure]
    _queue([_whole(evaluation, board, Shard.RUN) for evaluation in never_run])
    submission.evaluations.filter(board=board).update(failure=None, repeats_failure=False)
    return bool(given_up or never_run)


def after_shard(shard: Shard, board: Board) -> None:
    evaluation = Evaluation.objects.select_related("submission").get(id=shard.evaluation_id)
    needed = evaluation.shards.exclude(stage=Shard.PROFILE, priority=PROFILE_PRIORITY)
    incomplete = set(needed.exclude(state=ShardState.DONE).values_list("stage", flat=True))
    # Until the entry ranks, its only shards are those that the ranking needs.
    if shard.is_optional_profile or shard.stage in incomplete or (incomplete and not evaluation.scored_at):
        return
    if evaluation.split == SAMPLE and shard.stage == Shard.RUN:
        if board.track.rules.lookahead_ms is not None:
            _queue([_whole(evaluation, board, Shard.PROFILE)])
            return
        if not evaluation.submission.profile:  # Its trial may have given it one.
            _queue([_whole(evaluation, board, Shard.PROFILE, delay=PROFILE_PRIORITY)])
    if evaluation.split == SAMPLE and not evaluation.submission.is_trial:
        discard_on_commit(evaluation.run.outputs)
        start_run(evaluation.submission, board, PUBLIC)
    else:
        if shard.stage not in Shard.PREPARATIONS:
            _record_scores(evaluation, board)
        queue_missing_stages(evaluation, board)


def complete_scored(board: Board) -> None:
    """Queues the stages that the board's scored entries lack, those that were given up included."""
    scored = board.evaluations.filter(scored_at__isnull=False).select_related("submission").order_by("id")
    shards = Shard.objects.filter(evaluation__in=scored)
    given_up = Shard.objects.filter(
        evaluation=OuterRef("evaluation"), stage=OuterRef("stage"), state=ShardState.ABANDONED
    )
    shards.filter(Exists(given_up)).delete()
    stages = defaultdict(set)
    for id_, stage in shards.values_list("evaluation", "stage").distinct().order_by():
        stages[id_].add(stage)
    _queue([shard for each in scored for shard in _missing_shards(each, board, stages[each.id])])


def queue_missing_stages(evaluation: Evaluation, board: Board) -> None:
    _queue(_missing_shards(evaluation, board, set(evaluation.shards.values_list("stage", flat=True))))


def _missing_shards(evaluation: Evaluation, board: Board, queued_before: Collection[str]) -> list[Shard]:
    if evaluation.submission.has_expired:
        return []
    protocol, plan = board.track.protocol, board.plan
    return [
        Shard(
            evaluation=evaluation,
            stage=stage.name,
            start=rows.start,
            stop=rows.stop,
            queue=stage.queue,
            priority=_priority(evaluation)
            + (0 if plan.ranks_by(stage) else 1 + protocol.stages.index(stage)),
        )
        for stage in plan.stages(protocol)
        if stage.name not in queued_before and _is_due(stage, evaluation, board)
        for rows in protocol.divide(load_split(board.test_set.sha256, evaluation.split), stage)
    ]


def _record_scores(evaluation: Evaluation, board: Board) -> None:
    if evaluation.is_ranked:
        results = publish(evaluation, board)
    else:
        results = results_of(evaluation, board)
        evaluation.scores = results.overall().scores
        discard_on_commit(evaluation.run.outputs)
    evaluation.result_notices = [notice.to_json() for notice in results.protocol.notices(results.tallies)]
    is_first = not evaluation.scored_at
    evaluation.scored_at = evaluation.scored_at or timezone.now()
    evaluation.save(update_fields=["scores", "result_notices", "scored_at"])
    if is_first and evaluation.is_ranked:
        place_pool(board)
    if is_first and evaluation.leads:
        Submission.objects.filter(id=evaluation.submission_id).update(status=Status.SCORED)
        if evaluation.split == PUBLIC:
            _start_later_runs(evaluation.submission, board)


def _start_later_runs(submission: Submission, board: Board) -> None:
    """Only now, so that neither their time nor their failure shows in when the entry is scored."""
    if PRIVATE in board.test_set.split_sizes:
        start_run(submission, board, PRIVATE)
    for condition in CONDITIONS if board.track.rules.missing_video else ():
        start_run(submission, board, PUBLIC, condition)


def start_run(submission: Submission, board: Board, split: str, condition: str = "") -> None:
    """A re-score takes over what the bundle gave on an earlier version of the board."""
    ranked = submission.evaluations.filter(split=split, condition="").exclude(split=SAMPLE)
    earlier = [] if condition else list(ranked.order_by("-id"))
    is_carried = bool(earlier) and submission.status == Status.SCORED
    evaluation = submission.evaluations.create(
        board=board, split=split, condition=condition, is_carried=is_carried
    )
    if run := Run.objects.filter(evaluation__in=earlier).exclude(outputs="").first():
        Run.objects.create(evaluation=evaluation, outputs=run.outputs.name, log=run.log)
        queue_missing_stages(evaluation, board)
    elif earlier and earlier[0].failure:
        evaluation.failure, evaluation.repeats_failure = earlier[0].failure, True
        evaluation.save()
    else:
        _queue([_whole(evaluation, board, Shard.RUN)])


def _is_due(stage: Stage, evaluation: Evaluation, board: Board) -> bool:
    if board.plan.ranks_by(stage) or not (evaluation.scored_at and evaluation.is_ranked):
        return board.plan.ranks_by(stage)
    if stage.is_slow and board.round.slow_judges_for_best_only and not evaluation.submission.is_baseline:
        return evaluation.aggregates.filter(is_standing=True).exists()
    return True


def _priority(evaluation: Evaluation) -> int:
    if evaluation.condition:
        return CONDITION_PRIORITY
    return CARRIED_PRIORITY if evaluation.is_carried else RANKING_PRIORITY


def _whole(
    evaluation: Evaluation, board: Board, stage: str, queue: str = RUNNING.queue, delay: int = 0
) -> Shard:
    size, priority = (
        board.test_set.split_sizes.get(evaluation.split, board.test_set.ranked_size),
        _priority(evaluation) + delay,
    )
    return Shard(evaluation=evaluation, stage=stage, start=0, stop=size, queue=queue, priority=priority)


def _queue(shards: Sequence[Shard]) -> None:
    for first in range(0, len(shards), QUEUED_AT_ONCE):
        give_turns(batch := shards[first : first + QUEUED_AT_ONCE])
        Shard.objects.bulk_create(batch)
    transaction.on_commit(partial(_announce, shards))


def _announce(shards: Sequence[Shard]) -> None:
    for queue in broker.QUEUES:
        for shard in [shard for shard in shards if shard.queue == queue][:MOST_ANNOUNCED_PER_QUEUE]:
            if not broker.announce(shard.id, queue):
                return
