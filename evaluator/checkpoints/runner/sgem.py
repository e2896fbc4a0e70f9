"""SGEM's loss, generalised entropy plus negative sampling, and its settings for each scope."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, NamedTuple


class Defaults(NamedTuple):
    learning_rate: float
    final_learning_rate: float
    beta: float
    negative_weight: float


SCOPE_DEFAULTS = {
    "layernorm": Defaults(2e-4, 2e-5, 1.5, 1.0),
    "feature": Defaults(4e-5, 2e-5, 1.5, 1.0),
    "all": Defaults(4e-7, 2e-7, 1.25, 0.5),
}
NAMED_PART_DEFAULTS = Defaults(4e-6, 2e-6, 1.25, 0.5)


@dataclass(frozen=True)
class Sgem:
    learning_rate: float
    final_learning_rate: float
    beta: float
    negative_weight: float
    temperature: float
    negative_threshold: float
    blank: int | None
    follows_paper: bool

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Sgem:
        defaults = SCOPE_DEFAULTS.get(settings["scope"], NAMED_PART_DEFAULTS)
        given = {name: settings[name] for name in Defaults._fields if settings[name] is not None}
        if "learning_rate" in given:
            decay = defaults.final_learning_rate / defaults.learning_rate
            given.setdefault("final_learning_rate", given["learning_rate"] * decay)
        return cls(
            *defaults._replace(**given),
            temperature=settings["temperature"],
            negative_threshold=settings["negative_threshold"],
            blank=settings["blank"],
            follows_paper=settings["loss"] == "paper",
        )

    def loss(self, logits: Any) -> Any:
        """Of `[frames, classes]`, with at least one frame."""
        if logits.element_size() < 4:
            logits = logits.float()
        log_p = (logits / self.temperature).log_softmax(-1)
        best = logits.argmax(-1)

        entropies = self._entropies(log_p)
        if self.blank is not None and not self.follows_paper:
            entropies = entropies[best != self.blank]
        entropy = entropies.sum() / max(len(entropies), 1)

        is_negative = logits.detach().softmax(-1) < self.negative_threshold / logits.shape[-1]
        # Sparing the best class keeps both logarithms below finite, whatever the threshold.
        is_negative.scatter_(-1, best[:, None], False)
        if self.follows_paper:
            penalties = -(-log_p.exp().masked_fill(~is_negative, 0)).log1p().sum(-1)
        else:
            # 1 - Σ p over the negative classes is Σ p over the others, which needs no subtraction.
            penalties = -log_p.masked_fill(is_negative, float("-inf")).logsumexp(-1)
        return entropy + self.negative_weight * penalties.mean()

    def _entropies(self, log_p: Any) -> Any:
        """Rényi's, whose limit at β = 1 is Shannon's."""
        if self.beta == 1:
            return -(log_p.exp() * log_p).sum(-1)
        return (self.beta * log_p).logsumexp(-1) / (1 - self.beta)
