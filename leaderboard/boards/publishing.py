"""Turns stored per-utterance results into the aggregates that boards show. Call inside a transaction."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef

from evaluator.disclosure import showable_groups, speaker_statistics_are_safe
from evaluator.protocols.base import Summary, Tallies
from evaluator.results import SPEAKERS, Results, unpack_tallies
from evaluator.testset import RANKED_SPLITS
from leaderboard.boards.models import Aggregate, View
from leaderboard.boards.ordering import choose_standing_entries, place_pool, sort_value
from leaderboard.challenges.models import Board, BoardQuerySet, Challenge, Round, Track
from leaderboard.challenges.testsets import load_split
from leaderboard.submissions.models import Evaluation, Shard, ShardState


def lock_board(board_id: int) -> Board:
    """Quotas, standings and views change one transaction at a time.

    The board's other versions are locked too.
    """
    _lock(
        Board.objects.filter(
            Exists(Board.objects.filter(id=board_id, track=OuterRef("track"), round=OuterRef("round")))
        )
    )
    return Board.objects.select_related("track", "round", "test_set").get(id=board_id)


def lock_boards(challenge: Challenge, **only: Track | Round) -> BoardQuerySet:
    _lock(boards := Board.objects.filter(track__in=challenge.tracks.values("id"), **only))
    return boards.select_related("track", "round", "test_set")


def _lock(boards: BoardQuerySet) -> None:
    """In the order of their ids, so that two callers cannot deadlock. Read them afterwards, in another query.

    A version that a re-score adds meanwhile is covered too, since whoever wants it must lock the first.
    """
    list(boards.select_for_update(no_key=True).order_by("id").values_list("id"))


def lay_out_views(board: Board) -> None:
    """Gives a locked board the views that its track asks for, and fills new ones from stored results."""
    wanted = list(_views_for(board))
    if list(map(_definition, board.views.all())) == list(map(_definition, wanted)):
        return
    board.views.all().delete()
    View.objects.bulk_create(wanted)
    for evaluation in board.evaluations.filter(scored_at__isnull=False).select_related("submission"):
        if evaluation.is_ranked:
            publish(evaluation, board)
    place_pool(board)


def publish(evaluation: Evaluation, board: Board) -> Results:
    """Again as each further stage completes. Only the first time changes the entry's place."""
    submission, protocol = evaluation.submission, board.track.protocol
    results = results_of(evaluation, board)
    splits = [evaluation.split] if evaluation.split else _splits(board)
    division = protocol.division_of(submission.declarations)
    aggregates = [
        Aggregate(
            evaluation=evaluation,
            submission=submission,
            view=view,
            team_id=submission.team_id,
            division=division,
            scores=summary.scores,
            unavailable={key: reason.to_json() for key, reason in summary.unavailable.items()},
            sort_value=sort_value(summary.scores, board),
            submitted_at=submission.created_at,
        )
        for view, summary in zip(
            board.views.filter(split__in=splits), _summaries(results, board, splits), strict=True
        )
    ]
    is_new = not evaluation.aggregates.exists()
    Aggregate.objects.bulk_create(
        aggregates,
        update_conflicts=True,
        unique_fields=["view", "evaluation"],
        update_fields=["scores", "unavailable"],
    )
    if is_new and submission.team_id:
        choose_standing_entries(board, submission.team_id)
    return results


def results_of(evaluation: Evaluation, board: Board) -> Results:
    test_set = load_split(board.test_set.sha256, evaluation.split)
    return Results(board.track.protocol, test_set, evaluation.submission.declarations, _tallies(evaluation))


def _tallies(evaluation: Evaluation) -> Tallies:
    """Of the stages that are complete."""
    incomplete = evaluation.shards.exclude(state=ShardState.DONE).values("stage")
    shards = (
        evaluation.shards.exclude(stage__in=incomplete)
        .exclude(stage__in=Shard.PREPARATIONS)
        .order_by("start")
    )
    by_stage: dict[str, list[bytes]] = {}
    for stage, packed in shards.values_list("stage", "tallies"):
        by_stage.setdefault(stage, []).append(bytes(packed or b""))
    return {key: column for parts in by_stage.values() for key, column in unpack_tallies(parts).items()}


def _splits(board: Board) -> list[str]:
    return [split for split in RANKED_SPLITS if split in board.test_set.split_sizes]


def _summaries(results: Results, board: Board, splits: list[str]) -> Iterator[Summary]:
    """In the order of `_views_for`."""
    for split in splits:
        part = results.of_split(split)
        yield part.overall()
        for grouping in board.track.groupings:
            yield from map(Summary, part.by_group(grouping.partition(part.test_set)))


def _views_for(board: Board) -> Iterator[View]:
    position, least = 0, board.track.min_group_size
    for split in _splits(board):
        test_set = load_split(board.test_set.sha256, split)
        partitions = [grouping.partition(test_set) for grouping in board.track.groupings]
        speakers = SPEAKERS.partition(test_set).sizes if test_set.has_speakers else []
        parts = [("", (), len(test_set), True)] + [
            (grouping.name, group, size, is_shown)
            for grouping, partition, shown in zip(
                board.track.groupings, partitions, showable_groups(partitions, least), strict=True
            )
            for group, size, is_shown in zip(partition.groups, partition.sizes, shown, strict=True)
        ]
        for grouping_name, group, size, is_shown in parts:
            position += 1
            yield View(
                board=board,
                position=position,
                split=split,
                grouping=grouping_name,
                group=list(group),
                size=size,
                is_withheld=not is_shown,
                withholds_speaker_statistics=not speaker_statistics_are_safe(speakers, least),
            )


def _definition(view: View) -> tuple[object, ...]:
    return (
        view.split,
        view.grouping,
        view.group,
        view.size,
        view.is_withheld,
        view.withholds_speaker_statistics,
    )
