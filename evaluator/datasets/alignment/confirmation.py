"""Tells the very take from a like one, such as the same sentence read again: only its phases agree."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft

from evaluator.datasets.alignment.correlation import RATE

FRAME = 2048
WINDOW = np.hanning(FRAME).astype(np.float32)
LAGS = np.arange(-RATE // 40, RATE // 40 + 1)
# Below is mains hum, which any two takes share. Above, a low bit rate keeps no phase.
HERTZ = 150, 4000
# Nearly white, so that no loud vowel decides alone.
MAGNITUDE_POWER = 0.15
DEVIATIONS_A_MEDIAN = 1.4826
# Any two clicks agree, so the best frames do not count.
FRAMES_A_CLICK = 2


class Waveform:
    def __init__(self, samples: NDArray[Any]) -> None:
        self._samples = samples
        self._spectra = _frame_spectra(samples).conj()

    def confirm(self, excerpt: NDArray[Any]) -> tuple[int, float]:
        """By how many samples the excerpt lags, and how far above chance, in standard deviations."""
        cross = self._spectra * _frame_spectra(excerpt)
        if not (chance := np.sqrt(np.vdot(cross, cross).real / 2)):
            return 0, 0.0
        spectrum = np.pad(cross.sum(axis=0), (_bins(FRAME).start, 0))
        strength = np.abs(irfft(spectrum, FRAME)[LAGS]) * (FRAME / 2)
        # A steady tone agrees at many lags, and so raises the level of chance.
        chance = max(chance, DEVIATIONS_A_MEDIAN * np.median(strength))
        lag = int(LAGS[strength.argmax()])
        turns = np.exp(2j * np.pi * lag / FRAME * np.r_[_bins(FRAME)]).astype(np.complex64)
        by_frame = (cross @ turns).real
        # Either polarity will do.
        agreement = np.sort(by_frame * np.sign(by_frame.sum()))[:-FRAMES_A_CLICK].sum()
        return lag, max(float(agreement / chance), 0.0)

    def best_start(self, stretch: NDArray[Any]) -> int:
        """By the waveform alone: too slow for a whole recording, but it hears speech under louder noise."""
        size = next_fast_len(len(stretch), real=True)
        here, there = (rfft(each.astype(np.float32), size)[_bins(size)] for each in (self._samples, stretch))
        strength = np.abs(irfft(np.pad(_whitened(here.conj() * there), (_bins(size).start, 0)), size))
        return int(strength[: len(stretch) - len(self._samples) + 1].argmax())


def _bins(size: int) -> slice:
    return slice(*(size * hertz // RATE for hertz in HERTZ))


def _frame_spectra(samples: NDArray[Any]) -> NDArray[np.complex64]:
    frames = sliding_window_view(np.pad(samples, FRAME // 2), FRAME)[:: FRAME // 2]
    return _whitened(rfft(frames * WINDOW)[:, _bins(FRAME)])


def _whitened(spectra: NDArray[Any]) -> NDArray[np.complex64]:
    return np.asarray(spectra * np.maximum(np.abs(spectra), 1e-9) ** (MAGNITUDE_POWER - 1), np.complex64)
