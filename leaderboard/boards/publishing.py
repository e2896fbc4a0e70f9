"""Turns stored per-utterance results into the aggregates that boards show. Call inside a transaction."""

from collections.abc import Iterator

import numpy as np
from django.db.models import Exists, OuterRef
from numpy.typing import NDArray

from evaluator.disclosure import (
    intervals_are_safe,
    showable_groups,
    sizes_of_units,
    speaker_statistics_are_safe,
)
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import Summary
from evaluator.results import Results, units_of, unpack_tallies
from evaluator.statistics.flips import FEWEST_UNITS, Interval
from evaluator.testset import RANKED_SPLITS
from leaderboard.boards.models import Aggregate, View
from leaderboard.boards.ordering import choose_standing_entries, place_pool, sort_value
from leaderboard.challenges.models import Board, BoardQuerySet, Challenge, Round, Track
from leaderboard.challenges.testsets import load_split
from leaderboard.submissions.models import Evaluation, ShardState

WITHHOLDING = ("is_withheld", "withholds_speaker_statistics", "withholds_intervals")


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
    present, wanted = list(board.views.all()), list(_views_for(board))
    if list(map(_definition, present)) == list(map(_definition, wanted)):
        # What is withheld changes no score.
        for old, new in zip(present, wanted, strict=True):
            if changes := {
                key: getattr(new, key) for key in WITHHOLDING if getattr(new, key) != getattr(old, key)
            }:
                board.views.filter(id=old.id).update(**changes)
        return
    board.views.all().delete()
    View.objects.bulk_create(wanted)
    scored = board.evaluations.filter(scored_at__isnull=False).select_related("submission")
    for evaluation in (each for each in scored if each.is_ranked):
        _add_up(evaluation, board, is_new=True)
    for team_id in {team_id for each in scored if (team_id := each.submission.team_id)}:
        choose_standing_entries(board, team_id)
    place_pool(board)


def publish(evaluation: Evaluation, board: Board) -> Results:
    """Again as each further stage completes. Only the first time gives the entry its place and intervals."""
    results = _add_up(evaluation, board, is_new := not evaluation.aggregates.exists())
    if is_new and (team_id := evaluation.submission.team_id):
        choose_standing_entries(board, team_id)
    return results


def _add_up(evaluation: Evaluation, board: Board, is_new: bool) -> Results:
    submission, protocol, ranking = evaluation.submission, board.track.protocol, board.plan.ranking
    results = results_of(evaluation, board)
    splits = [evaluation.split] if evaluation.split else _splits(board)
    parts = (part for split in splits for part in _parts(results.of_split(split), board))
    aggregates = []
    for view, (of_split, rows, summary) in zip(board.views.filter(split__in=splits), parts, strict=True):
        is_tested = is_new and view.units >= FEWEST_UNITS
        units = of_split.by_unit(protocol.ranked.key, rows) if is_tested else None
        aggregates.append(
            Aggregate(
                evaluation=evaluation,
                submission=submission,
                view=view,
                team_id=submission.team_id,
                division=protocol.division_of(submission.declarations),
                scores=summary.scores,
                intervals=_rounded(of_split.intervals(ranking, rows), protocol) if is_tested else {},
                unit_sums=units[0].astype("<f8").tobytes() if units else b"",
                unavailable={key: reason.to_json() for key, reason in summary.unavailable.items()},
                sort_value=sort_value(summary.scores, board),
                submitted_at=submission.created_at,
            )
        )
    Aggregate.objects.bulk_create(
        aggregates,
        update_conflicts=True,
        unique_fields=["view", "evaluation"],
        update_fields=["scores", "unavailable"],
    )
    return results


def results_of(evaluation: Evaluation, board: Board, key: str = "") -> Results:
    """Of the stages that are complete. With a key, only of that metric's stage."""
    protocol, test_set = board.track.protocol, load_split(board.test_set.sha256, evaluation.split)
    incomplete = evaluation.shards.exclude(state=ShardState.DONE).values("stage")
    wanted = [stage.name for stage in protocol.stages if not key or key in stage.keys]
    shards = evaluation.shards.filter(stage__in=wanted).exclude(stage__in=incomplete).order_by("start")
    by_stage: dict[str, list[bytes]] = {}
    for stage, packed in shards.values_list("stage", "tallies"):
        by_stage.setdefault(stage, []).append(bytes(packed or b""))
    tallies = {name: column for parts in by_stage.values() for name, column in unpack_tallies(parts).items()}
    return Results(protocol, test_set, evaluation.submission.declarations, tallies)


def _rounded(intervals: dict[str, Interval], protocol: AnyProtocol) -> dict[str, list[float]]:
    """More digits would tell which speakers an end is the score of."""
    return {
        m.key: [round(end, m.decimals) for end in intervals[m.key]] for m in protocol.select(list(intervals))
    }


def _splits(board: Board) -> list[str]:
    return [split for split in RANKED_SPLITS if split in board.test_set.split_sizes]


def _parts(results: Results, board: Board) -> Iterator[tuple[Results, NDArray[np.intp] | None, Summary]]:
    """Of one split, in the order of `_views_for`, each with its rows."""
    yield results, None, results.overall()
    for grouping in board.track.groupings:
        partition = grouping.partition(results.test_set)
        for rows, scores in zip(partition.rows, results.by_group(partition), strict=True):
            yield results, rows, Summary(scores)


def _views_for(board: Board) -> Iterator[View]:
    position, least = 0, board.track.min_group_size
    for split in _splits(board):
        test_set = load_split(board.test_set.sha256, split)
        partitions = [grouping.partition(test_set) for grouping in board.track.groupings]
        parts = [("", (), np.arange(len(test_set)), True)] + [
            (grouping.name, group, rows, is_shown)
            for grouping, partition, shown in zip(
                board.track.groupings, partitions, showable_groups(partitions, least), strict=True
            )
            for group, rows, is_shown in zip(partition.groups, partition.rows, shown, strict=True)
        ]
        units = units_of(test_set)
        for grouping_name, group, rows, is_shown in parts:
            position += 1
            unit_sizes, outside = sizes_of_units(units, rows)
            yield View(
                board=board,
                position=position,
                split=split,
                grouping=grouping_name,
                group=list(group),
                size=len(rows),
                is_withheld=not is_shown,
                withholds_speaker_statistics=test_set.has_speakers
                and not speaker_statistics_are_safe([*unit_sizes, *filter(None, outside)], least),
                units=len(unit_sizes),
                has_speakers=test_set.has_speakers,
                withholds_intervals=not intervals_are_safe(unit_sizes, outside, least),
            )


def _definition(view: View) -> tuple[object, ...]:
    return view.split, view.grouping, view.group, view.size, view.units, view.has_speakers
