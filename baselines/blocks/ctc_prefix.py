"""What CTC makes of a sentence that grows one character at a time (Watanabe et al., 2017)."""

import torch
from torch import Tensor, nn

from baselines.blocks.vocabulary import BLANK, BOUNDARY

# The logarithm of zero, kept finite for the gradients' sake.
NEVER = -1e6


class CtcPrefix:
    """`on_character[t]` and `on_blank[t]`: the log-probability that t frames spell it, and end so."""

    def __init__(self, log_probabilities: Tensor) -> None:
        # Differences of long sums need the precision.
        self.frames = log_probabilities.double()
        self.on_blank = self._running_total(BLANK)
        self.on_character = torch.full_like(self.on_blank, NEVER)
        self.last = BLANK

    def next_scores(self) -> Tensor:
        """The log-probability of each class coming next. BOUNDARY's is that of ending here."""
        spelt = torch.logaddexp(self.on_blank, self.on_character)
        scores = (spelt[:-1, None] + self.frames).logsumexp(0).clone()
        scores[self.last] = (self.on_blank[:-1] + self.frames[:, self.last]).logsumexp(0)
        scores[BLANK], scores[BOUNDARY] = NEVER, spelt[-1]
        return scores.log_softmax(0).float()

    def append(self, character: int) -> None:
        # A character can follow itself only across a blank.
        is_repeat = character == self.last
        before = self.on_blank if is_repeat else torch.logaddexp(self.on_blank, self.on_character)
        self.on_character = self._held(character, before)
        self.on_blank = self._held(BLANK, self.on_character)
        self.last = character

    def _held(self, symbol: int, before: Tensor) -> Tensor:
        """Of leaving `before` at some frame, and staying on `symbol` from there up to t."""
        total = self._running_total(symbol)
        return nn.functional.pad(total[1:] + (before - total)[:-1].logcumsumexp(0), (1, 0), value=NEVER)

    def _running_total(self, symbol: int) -> Tensor:
        return nn.functional.pad(self.frames[:, symbol].cumsum(0), (1, 0))
