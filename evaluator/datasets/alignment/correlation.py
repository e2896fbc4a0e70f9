"""Normalised correlation of mean-removed cube-root filterbanks, at every place of a recording at once."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import irfft, rfft

from evaluator.judges.interfaces import Floats
from evaluator.judges.spectra import MelSpectrogram

RATE = 16000
HOP = 160
BANDS = 24
BLOCK = 4096
LONGEST_QUERY = 1024
PLACES_A_BLOCK = BLOCK - LONGEST_QUERY
# In digital silence, what varies is rounding error.
QUIETEST_SHARE = 1e-6

_mels = MelSpectrogram(
    rate=RATE, window=400, hop=HOP, fft_size=512, bands=BANDS, top_hertz=4000, power=2, edges="constant"
)


def filterbanks(samples: NDArray[Any]) -> Floats:
    """[frames, bands]. A logarithm would weigh the pauses, which are all noise, as much as the speech."""
    return np.cbrt(_mels(samples))


def loudest_query(features: Floats) -> tuple[int, Floats]:
    """As many frames as a search takes, and where they start."""
    length = min(len(features), LONGEST_QUERY)
    first = int(sliding_window_view(features.sum(axis=1), length).sum(axis=1).argmax())
    return first, features[first : first + length]


class Correlator:
    """Holds a recording's spectra in overlapping blocks, so that a search transforms only the query."""

    def __init__(self, features: Floats) -> None:
        self.frames = len(features)
        padded = np.zeros((self.frames + BLOCK, BANDS), np.float32)
        centred = np.subtract(features, features.mean(axis=0), out=padded[: self.frames])
        self._spectra = rfft(sliding_window_view(padded, BLOCK, axis=0)[::PLACES_A_BLOCK])
        # Running totals, from which the variance of any stretch follows.
        self._sums = np.zeros((self.frames + 1, BANDS))
        np.cumsum(centred, axis=0, dtype=np.float64, out=self._sums[1:])
        self._squared_sums = np.einsum("tb,tb->t", self._sums, self._sums)
        self._squares = np.append(0, np.einsum("tb,tb->t", centred, centred, dtype=np.float64).cumsum())

    def scores(self, query: Floats, first: int = 0, stop: int | None = None) -> NDArray[np.float64]:
        """From -1 to 1, for each frame from `first` to `stop` at which the whole query fits."""
        length = len(query)
        places = self.frames - length + 1
        stop = places if stop is None else min(stop, places)
        centred = query - query.mean(axis=0)
        if stop <= first or not (norm := np.linalg.norm(centred)):
            return np.zeros(max(stop - first, 0))
        first_block, skipped = divmod(first, PLACES_A_BLOCK)
        spectra = self._spectra[first_block : (stop - 1) // PLACES_A_BLOCK + 1]
        cross = np.einsum("nbf,bf->nf", spectra, rfft(centred.T / norm, BLOCK).conj())
        products = irfft(cross, BLOCK)[:, :PLACES_A_BLOCK].ravel()[skipped : skipped + stop - first]

        starts, ends = slice(first, stop), slice(first + length, stop + length)
        between = np.einsum("tb,tb->t", self._sums[starts], self._sums[ends])
        squared_means = (self._squared_sums[starts] + self._squared_sums[ends] - 2 * between) / length
        variation = self._squares[ends] - self._squares[starts] - squared_means
        floor = QUIETEST_SHARE * length * self._squares[-1] / self.frames + np.finfo(np.float32).tiny
        return np.asarray(products / np.sqrt(np.maximum(variation, floor)))
