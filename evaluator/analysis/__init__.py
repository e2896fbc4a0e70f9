"""Where a system goes wrong. It shows references, so it is only for those who may have them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evaluator.analysis.alignment import Confusion, Pair, align, count_confusions
from evaluator.analysis.players import Player, players_for
from evaluator.protocols.base import Checked, Metric, Scores
from evaluator.results import Results

WORST_TRANSCRIPTS = 20
WORST_CLIPS = 8


@dataclass(frozen=True)
class Case:
    id: str
    speaker: str
    scores: Scores
    alignment: list[Pair]
    players: list[Player]


@dataclass(frozen=True)
class Analysis:
    metric: Metric
    worst: list[Case]
    # By kind of edit. Empty for audio.
    confusions: dict[str, list[Confusion]]


def analyse(results: Results, checked: Checked[Any], metric: Metric, with_players: bool = True) -> Analysis:
    """`checked` has an output for each utterance of the results.

    The worst are those that cost the score most.
    """
    protocol, test_set = results.protocol, results.test_set
    sums, weights = protocol.ratio(metric.key, results.tallies) or (np.zeros(len(test_set)),) * 2
    losses = np.where((weights > 0) | (sums > 0), sums if metric.better == "lower" else -sums, -np.inf)
    tokens = protocol.tokens(test_set, checked)
    order = np.argsort(-losses, kind="stable")[: WORST_TRANSCRIPTS if tokens else WORST_CLIPS].tolist()
    rows = [row for row in order if losses[row] > (0 if metric.better == "lower" else -np.inf)]
    worst = [
        Case(
            test_set.ids[row],
            test_set.utterances[row].get("speaker", ""),
            results.of_utterance(row),
            align(tokens[0][row], tokens[1][row]) if tokens else [],
            players_for(test_set, row, None if tokens else checked.outputs[row])
            if with_players and place < WORST_CLIPS
            else [],
        )
        for place, row in enumerate(rows)
    ]
    return Analysis(metric, worst, count_confusions(*tokens) if tokens else {})
