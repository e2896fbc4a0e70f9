"""Lays out a scored submission for its page."""

from typing import Any

from django.utils.translation import gettext

from evaluator.pictures import PICTURES
from evaluator.protocols.base import Metric
from evaluator.tables import escape_latex
from evaluator.testset import PUBLIC, SPLITS
from leaderboard.boards.standings import shown_scores
from leaderboard.boards.tables import bar_widths, describe_declarations
from leaderboard.boards.visibility import is_listed, sees_references, visible_metrics
from leaderboard.challenges.models import Board, BoardState
from leaderboard.charts.subjects import entry_scene
from leaderboard.submissions.models import Status
from leaderboard.submissions.outcomes import Outcome, Part
from leaderboard.submissions.queue import place_in_queue
from leaderboard.submissions.trials import submission_from


def page_context(outcome: Outcome) -> dict[str, Any]:
    submission = outcome.submission
    protocol = submission.track.protocol
    division = protocol.division_of(submission.declarations)
    return {
        "outcome": outcome,
        "submission": submission,
        "challenge": submission.track.challenge,
        "track": submission.track,
        "board": outcome.evaluation.board,
        "division": next(item for item in protocol.divisions if item.key == division),
        "declarations": describe_declarations(protocol.declarations, submission.declarations),
        "unavailable": _by_reason(outcome),
        "conditions": _conditions(outcome),
        "versions": _earlier_versions(outcome),
        "splits": [
            _split(outcome, overall, outcome.groups(split))
            for split in SPLITS
            if (overall := outcome.overall(split))
        ],
    }


def private_context(outcome: Outcome) -> dict[str, Any]:
    """What only its team and the organizers are told."""
    submission = outcome.submission
    return {
        "is_live": submission.is_pending or bool(outcome.workload.pending),
        "submitted_as": submission_from(submission) if submission.is_trial else None,
        "is_listed": is_listed(submission),
        "place": place_in_queue(submission),
        "is_open": submission.round.state != "closed",
        "is_blind": submission.status == Status.SCORED and not outcome.parts and not submission.is_trial,
    }


def citation(outcome: Outcome, address: str) -> str:
    submission, board = outcome.submission, outcome.evaluation.board
    track, ranked, part = submission.track, submission.track.protocol.ranked, outcome.parts[0]
    note = (
        f"{ranked.label} {ranked.format(part.scores.get(ranked.key))} on {board.test_set.name} "
        f"(SHA-256 {board.test_set.sha256[:12]}), {part.view.split} split, by {track.protocol_name} "
        f"version {board.protocol_version}"
    ) + ". Demo data" * track.challenge.is_demo
    fields = {
        "author": outcome.team_name,
        "title": submission.name,
        "howpublished": f"{track.challenge.title}: {track.title}",
        "note": note,
    }
    # BibTeX counts even an escaped brace.
    plain = {key: escape_latex(text.replace("{", "(").replace("}", ")")) for key, text in fields.items()}
    lines = [f"  {key} = {{{{{text}}}}}" for key, text in plain.items()]
    return (
        ",\n".join(
            [
                f"@misc{{{track.challenge.slug}-{submission.id}",
                *lines,
                f"  year = {submission.created_at.year}",
                f"  url = {{{address}}}",
            ]
        )
        + "\n}"
    )


def _earlier_versions(outcome: Outcome) -> list[tuple[Board, str]]:
    """Its ranked score on each board that a re-score has replaced."""
    submission, ranked = outcome.submission, outcome.submission.track.protocol.ranked
    earlier = submission.aggregates.filter(
        view__board__state=BoardState.SUPERSEDED, view__split=PUBLIC, view__grouping=""
    )
    return [
        (
            found.view.board,
            ranked.format(shown_scores(found.scores, found.pool_value, visible).get(ranked.key)),
        )
        for found in earlier.select_related("view__board__round", "view__board__track").order_by(
            "view__board"
        )
        if (visible := visible_metrics(outcome.viewer, found.view, submission))
    ]


def _conditions(outcome: Outcome) -> dict[str, Any] | None:
    if not (conditions := outcome.missing_video) or not (whole := outcome.overall()):
        return None
    columns = outcome.describe(outcome.evaluation.board.plan.ranking)
    rows = [{"title": gettext("No frames missing"), "metrics": whole.scores}, *conditions]
    for row, bar in zip(rows, bar_widths([row["metrics"].get(columns[0].key) for row in rows]), strict=True):
        row |= {"bar": bar, "cells": [metric.format(row["metrics"].get(metric.key)) for metric in columns]}
    return {"columns": columns, "rows": rows}


def _by_reason(outcome: Outcome) -> list[tuple[str, list[str]]]:
    labels: dict[str, list[str]] = {}
    for metric in outcome.describe(list(outcome.unavailable)):
        labels.setdefault(outcome.unavailable[metric.key], []).append(gettext(metric.label))
    return list(labels.items())


def _split(outcome: Outcome, overall: Part, groups: dict[str, list[Part]]) -> dict[str, Any]:
    protocol, scores = outcome.submission.track.protocol, overall.scores
    series = [metric for metric in outcome.describe(protocol.series) if metric.key in scores]
    reasons = overall.unavailable | dict.fromkeys(outcome.workload.pending, gettext("Still to come"))
    details = [
        {
            "metric": metric,
            "value": metric.format(scores.get(metric.key)),
            "reason": reasons.get(metric.key),
            "interval": metric.format_range(overall.intervals.get(metric.key)),
        }
        for metric in outcome.describe([metric.key for metric in protocol.metrics[1:]])
        if metric not in series and metric.key in scores | reasons
    ]
    scene = None if (is_trial := outcome.submission.is_trial) else entry_scene(outcome, overall.view)
    left_out = protocol.series if len(series) < 2 else ()
    columns = [
        m for m in outcome.describe(protocol.group_columns) if m.key in scores and m.key not in left_out
    ]
    return {
        "view": overall.view,
        "headline": protocol.ranked.format(scores.get(protocol.ranked.key)),
        "interval": protocol.ranked.format_range(overall.intervals.get(protocol.ranked.key)),
        "pictures": [p for p in PICTURES.values() if scene and not p.is_of_field and p.make(scene)],
        "has_analysis": not (is_trial or outcome.submission.has_expired)
        and sees_references(outcome.viewer, overall.view, outcome.submission),
        "details": details,
        "has_self_reported": any(metric.self_reported for metric in outcome.describe(list(scores))),
        "series": _series(series, overall) if len(series) > 1 else [],
        "columns": columns,
        "groups": [
            {"name": parts[0].view.grouping_title, "rows": _group_rows(parts, columns)}
            for parts in groups.values()
        ],
    }


def _series(metrics: list[Metric], overall: Part) -> list[dict[str, Any]]:
    values = [overall.scores[metric.key] for metric in metrics]
    return [
        {"metric": metric, "value": metric.format(value), "bar": bar}
        for metric, value, bar in zip(metrics, values, bar_widths(values), strict=True)
    ]


def _group_rows(parts: list[Part], columns: list[Metric]) -> list[dict[str, Any]]:
    bars = bar_widths([part.scores.get(columns[0].key) for part in parts])
    return [
        {
            "view": part.view,
            "bar": bar,
            "cells": [metric.format(part.scores.get(metric.key)) for metric in columns],
        }
        for part, bar in zip(parts, bars, strict=True)
    ]
