"""How many planted utterances the alignment finds, and how fast it searches."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import Row, medians, ratio, seconds, show
from evaluator.datasets.alignment.correlation import HOP, RATE, Correlator, filterbanks
from evaluator.datasets.alignment.searching import search
from evaluator.datasets.alignment.shares import shares_of
from evaluator.datasets.alignment.steps import Steps
from tests.support.recordings import plant, real_pieces, sliding_scores, tally

TARGET_SNR = 20
TARGET_PERCENT = 97.5
TARGET_RATIO = 40
FRAMES_A_SECOND = RATE // HOP


def accuracy() -> Iterator[Row]:
    for cut, snr in ((0, TARGET_SNR), (0, 10), (0, 0), (1, TARGET_SNR), (2, TARGET_SNR)):
        pieces = real_pieces(cut)
        with TemporaryDirectory() as name:
            truth = plant(folder := Path(name), pieces, snr)
            ledger = search(folder / "set", folder / "videos", folder / "work", Steps())
            right, wrong, absent = tally(shares_of(ledger.entries(), 0).to_json()["utterances"], truth)
        percent = 100 * right / len(truth)
        measured = (
            f"{percent:.1f}% of {len(truth)} within 20 ms, {wrong} elsewhere, "
            f"{absent} of {len(pieces) - len(truth)} absent ones"
        )
        target = (f"{TARGET_PERCENT}%, no absent one", percent >= TARGET_PERCENT and not absent)
        yield Row(
            f"Aligning cut {cut} at {snr} dB SNR", measured, *(target if snr == TARGET_SNR else ("", None))
        )


def timing() -> Iterator[Row]:
    speech = filterbanks(np.concatenate(real_pieces()))
    hour = np.resize(speech, (3600 * FRAMES_A_SECOND, speech.shape[1]))
    query = speech[: 4 * FRAMES_A_SECOND]
    yield Row("Caching the spectra of an hour", show(seconds(lambda: Correlator(hour))))
    cached = Correlator(hour)
    ours, loop = medians(
        lambda: cached.scores(query).argmax(), lambda: sliding_distances(hour, query).argmin(), runs=3
    )
    yield ratio("Searching an hour for 4 s, against a sliding Euclidean loop", ours, loop, TARGET_RATIO)
    same = seconds(lambda: sliding_scores(hour, query).argmax())
    yield ratio("The same, against a sliding loop of the same correlation", ours, same, TARGET_RATIO)


def sliding_distances(features: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The paper's search, which is the least that a loop can do at each place."""
    places = range(len(features) - len(query) + 1)
    return np.array([np.linalg.norm(features[start : start + len(query)] - query) for start in places])
