"""Lays an error analysis out, for the service's page and the local report alike."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext

from evaluator.analysis import Analysis
from evaluator.protocols.base import Metric


def analysis_context(analysis: Analysis, columns: Sequence[Metric]) -> dict[str, Any]:
    titles = {
        "substitution": gettext("Substitutions"),
        "deletion": gettext("Deletions"),
        "insertion": gettext("Insertions"),
    }
    return {
        "analysis": analysis,
        "cases": [
            (
                case,
                [
                    (metric, metric.format(case.scores[metric.key]))
                    for metric in columns
                    if metric.key in case.scores
                ],
            )
            for case in analysis.worst
        ],
        "confusions": [(titles[kind], found) for kind, found in analysis.confusions.items() if found],
    }
