"""Seeded trials of the sign-flip test at LRS2-ID's speaker sizes. Each figure is in percent."""

import csv

import numpy as np

from evaluator.statistics.flips import sign_flip
from tests.support.data import shared_data

TRIALS = 10_000
WORDS_AN_UTTERANCE = 7


def speakers():
    with (shared_data("published") / "lrs2id_wer_by_speaker.csv").open() as file:
        rows = list(csv.DictReader(file))
    return np.array([WORDS_AN_UTTERANCE * int(row["utterances"]) for row in rows]), np.array(
        [float(row["baseline"]) / 100 for row in rows]
    )


def false_positives(spread, is_skewed=False):
    """Two systems that are equal on average.

    Each speaker favours one by an effect with that deviation, in points.
    """
    (words, rates), rng = speakers(), np.random.default_rng(spread)
    shape = (TRIALS, len(words))
    effects = spread / 100 * (rng.exponential(size=shape) - 1 if is_skewed else rng.normal(size=shape))
    first, second = (rng.binomial(words, np.clip(rates + sign * effects / 2, 0, 1)) for sign in (1, -1))
    return 100 * np.mean([sign_flip(100.0 * row, words.astype(float)).p <= 0.05 for row in first - second])


def coverage(is_skewed=False):
    """How often one system's interval holds the mean of the rates that speakers are drawn from, and its
    width.
    """
    (words, rates), rng = speakers(), np.random.default_rng(0)
    shape = (TRIALS, len(words))
    drawn = np.minimum(1, 0.3 + rng.exponential(0.12, shape)) if is_skewed else rng.choice(rates, shape)
    truth = 100 * (0.3 + 0.12 * (1 - np.exp(-0.7 / 0.12)) if is_skewed else rates.mean())
    low, high = np.array(
        [sign_flip(100.0 * row, words.astype(float)).interval for row in rng.binomial(words, drawn)]
    ).T
    return 100 * np.mean((low <= truth) & (truth <= high)), np.mean(high - low)
