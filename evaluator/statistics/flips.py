"""The sign-flip test over speakers, and the interval that inverts it.

Utterances of one speaker are not independent, so the unit is the speaker. A score is a ratio of two sums
over units, such as errors over words. Flipping a subset's signs changes the total by twice the subset's sum,
so the test and the interval both come from the sums of the same subsets.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Interval = tuple[float, float]

# With five, the smallest two-sided p-value is 1/16.
FEWEST_UNITS = 6
MOST_UNITS_EXACT = 16
SAMPLED_FLIPS = 9_999
SEED = 0
ALPHA = 0.05
UNITS_AT_ONCE = 1024
# Sums that are equal but for rounding must count as equal.
TIE_TOLERANCE = 1e-11
# A total this many times the root of its summed squares has p under 0.001, by Hoeffding's inequality.
BEYOND_DOUBT = 4
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0, bitorder="little").astype(np.float64)


@dataclass(frozen=True)
class SignFlip:
    p: float
    interval: Interval
    is_exact: bool


def sign_flip(sums: Floats, weights: Floats) -> SignFlip | None:
    """Tests that `sums.sum() / weights.sum()` is 0, and gives its 95% interval. None with too few units."""
    counts = (weights > 0) | (sums != 0)
    if np.count_nonzero(weights) < FEWEST_UNITS:
        return None
    sums, weights = sums[counts], weights[counts]
    # As one complex number, both are gathered in one pass.
    of_subsets = _subset_sums(sums + 1j * weights)
    sides = np.stack([of_subsets, sums.sum() + 1j * weights.sum() - of_subsets])
    # A flip is as extreme as the data for just the values between its subset's score and the rest's. With
    # every subset there, this takes the ⌊0.025 · 2^G⌋-th of their scores from each end.
    is_always = (sides.imag <= 0).any(axis=0)
    scores = sides.real / np.where(is_always, 1, sides.imag)
    lows, highs = (
        np.where(is_always, -np.inf, scores.min(axis=0)),
        np.where(is_always, np.inf, scores.max(axis=0)),
    )
    k = int(ALPHA * len(of_subsets))
    interval = float(np.partition(lows, k)[k]), float(-np.partition(-highs, k)[k])
    return SignFlip(_p_value(sums, of_subsets.real), interval, len(sums) <= MOST_UNITS_EXACT)


def differs(differences: Floats) -> bool:
    """Whether `sign_flip` would give p ≤ 0.05."""
    if abs(differences.sum()) > BEYOND_DOUBT * np.linalg.norm(differences):
        return True
    return _p_value(differences, _subset_sums(differences)) <= ALPHA


def _p_value(sums: Floats, of_subsets: Floats) -> float:
    total, tolerance = sums.sum(), TIE_TOLERANCE * np.abs(sums).sum()
    return float(np.count_nonzero(np.abs(total - 2 * of_subsets) >= abs(total) - tolerance) / len(of_subsets))


def _subset_sums(values: NDArray[Any]) -> NDArray[Any]:
    """Of every subset, or of 9,999 seeded ones. The empty one comes first in both."""
    # A byte says which of eight units are in a subset, so a table of 256 sums does the work of eight.
    octets = np.concatenate([values, np.zeros(-len(values) % 8)]).reshape(-1, 8)
    if len(values) <= MOST_UNITS_EXACT:
        first, *second = octets @ _BITS
        return np.asarray(np.add.outer(second[0], first).ravel() if second else first)[: 2 ** len(values)]
    sums = np.zeros(1 + SAMPLED_FLIPS, values.dtype)
    for block, start in enumerate(range(0, len(octets), UNITS_AT_ONCE // 8)):
        for table, members in zip(
            octets[start : start + UNITS_AT_ONCE // 8] @ _BITS, _seeded_subsets(block), strict=False
        ):
            sums[1:] += table.take(members)
    return sums


@lru_cache(maxsize=10)
def _seeded_subsets(block: int) -> NDArray[np.uint8]:
    """Raw bits, which NumPy promises to keep from version to version."""
    words = np.random.PCG64([SEED, block]).random_raw(UNITS_AT_ONCE // 64 * SAMPLED_FLIPS)
    return np.asarray(words, "<u8").view(np.uint8).reshape(-1, SAMPLED_FLIPS)
