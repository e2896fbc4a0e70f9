"""Holds a run to a look-ahead budget with altered test clips, which a model cannot tell from scored ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import SystemRandom

import numpy as np

from evaluator.checkpoints import lookahead
from evaluator.checkpoints.inputs import Inputs, Samples
from evaluator.checkpoints.model import Output

ALTERED_CLIPS = 8
ALTERED_FROM = (0.3, 0.9)


@dataclass(frozen=True)
class Turn:
    """One input of a run. A decoy is a repeat, or has the `donor`'s `name` from `share` of its length on."""

    row: int
    is_scored: bool = True
    name: str = ""
    share: float = 0
    donor: int = 0


class Decoys:
    def __init__(self, rows: Sequence[int], names: Sequence[str], budget_ms: float | None) -> None:
        random = SystemRandom()
        chosen = [] if budget_ms is None else random.sample(rows, min(ALTERED_CLIPS, len(rows)))
        self.turns = [Turn(row, is_scored=False) for row in chosen[:1]] + [
            Turn(row, False, name, random.uniform(*ALTERED_FROM), chosen[place - 1])
            for place, row in enumerate(chosen)
            for name in lookahead.MODALITIES
            if name in names
        ]
        self._budget_ms, self._rows = budget_ms or 0, set(chosen)
        self._starts: dict[Turn, int] = {}
        self._outputs: dict[Turn, Samples] = {}

    def inputs_for(self, turn: Turn, read: Callable[[int], Inputs]) -> Inputs:
        inputs = read(turn.row)
        if not turn.name:
            return inputs
        self._starts[turn] = start = int(turn.share * len(inputs[turn.name]))
        # A lone clip is its own donor, backwards.
        other = read(turn.donor) if turn.donor != turn.row else {name: v[::-1] for name, v in inputs.items()}
        return lookahead.altered(inputs, turn.name, start, other)

    def record(self, turn: Turn, output: Output) -> None:
        if turn.row in self._rows:
            self._outputs[turn] = np.asarray(output)

    def require_within_budget(self) -> None:
        if not self.turns:
            return
        repeat, *altered = self.turns
        noise = lookahead.noise_between(self._outputs[Turn(repeat.row)], self._outputs[repeat])
        for turn in altered:
            moved = lookahead.first_movement(self._outputs[Turn(turn.row)], self._outputs[turn], noise)
            ahead = lookahead.milliseconds_ahead(turn.name, self._starts[turn], moved)
            lookahead.require_within(
                self._budget_ms, turn.name, ahead if moved < len(self._outputs[turn]) else 0
            )
