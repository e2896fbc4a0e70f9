"""How far ahead an extractor looks: change its input from some time on, and see where its output moves."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evaluator.checkpoints.failures import BundleFailure
from evaluator.checkpoints.inputs import RATE, SAMPLES_A_FRAME, Inputs, Samples
from evaluator.messages import gettext_noop

# By input: what a profile calls it, and the samples in one of its steps.
MODALITIES = {"mixture": ("audio", 1), "video": ("video", SAMPLES_A_FRAME)}
PROBED_SHARES = (0.53, 0.71, 0.9)
# In parts of the output's peak. The first is above an FFT's rounding; a noisier model gets up to the second.
LEAST_MOVEMENT, MOST_NOISE = 1e-5, 1e-2
NOISE_MARGIN = 4


@dataclass(frozen=True)
class Lookahead:
    milliseconds: float
    # The very first output moved, so the true figure is at least this, and may be the whole input.
    is_unbounded: bool


def altered(inputs: Inputs, name: str, start: int, other: Inputs) -> Inputs:
    """From step `start` on, that input is the other's."""
    values = inputs[name].copy()
    values[start:] = other[name].take(np.arange(start, len(values)), axis=0, mode="wrap")
    return inputs | {name: values}


def noise_between(output: Samples, repeated: Samples) -> float:
    peak = float(np.abs(output).max()) or 1.0
    return float(np.clip(NOISE_MARGIN * np.abs(output - repeated).max() / peak, LEAST_MOVEMENT, MOST_NOISE))


def first_movement(output: Samples, changed: Samples, noise: float) -> int:
    """The output's length, if nothing moved."""
    moved = np.abs(output - changed) > noise * np.abs(output).max()
    return int(moved.argmax()) if moved.any() else len(output)


def milliseconds_ahead(name: str, start: int, first_moved: int) -> float:
    return max(0, start * MODALITIES[name][1] - first_moved) * 1000 / RATE


def measure(extract: Callable[[Inputs], Samples], inputs: Inputs, other: Inputs, name: str) -> Lookahead:
    output = extract(inputs)
    noise, steps = noise_between(output, extract(inputs)), len(inputs[name])

    def moves_at(start: int) -> int:
        return first_movement(output, extract(altered(inputs, name, start, other)), noise)

    probes = [(start := int(share * steps), moves_at(start)) for share in PROBED_SHARES]
    start, moved = max(probes, key=lambda probe: probe[0] * MODALITIES[name][1] - probe[1])
    if moved < len(output):
        # A model that works in blocks looks furthest from a block's start, so find that output's last input.
        start += bisect_left(range(start + 1, steps), True, key=lambda later: moves_at(later) > moved)
    ahead = milliseconds_ahead(name, start, moved)
    return Lookahead(ahead, ahead > 0 and moved < SAMPLES_A_FRAME)


def require_within(budget_ms: float, name: str, milliseconds: float) -> None:
    if milliseconds > budget_ms:
        template = gettext_noop(
            "The model looks at least %(found)s ms ahead in its %(input)s, and the budget is "
            "%(budget)s ms. Look for centred filters, bidirectional layers and norms over the whole input."
        )
        raise BundleFailure(
            "over_budget", template, found=f"{milliseconds:g}", input=name, budget=f"{budget_ms:g}"
        )
