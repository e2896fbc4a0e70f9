"""MFCCs as python_speech_features gives them by default, which is what SyncNet was trained on."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import dct

from evaluator.judges.interfaces import RATE, Floats

COEFFICIENTS = 13
WINDOW, HOP, FFT_SIZE, BANDS = 400, 160, 512, 26
PRE_EMPHASIS = 0.97
LIFTER = 22
INT16_SCALE = 2**15
COLUMNS_AT_ONCE = 256


def mfcc(samples: Floats) -> Floats:
    """[13, columns], 100 columns a second, of 16 kHz audio whose full scale is 1."""
    columns = 1 + max(0, math.ceil((len(samples) - WINDOW) / HOP))
    emphasised = np.zeros((columns - 1) * HOP + WINDOW)
    emphasised[: len(samples)] = samples
    emphasised[1 : len(samples)] -= PRE_EMPHASIS * emphasised[: max(0, len(samples) - 1)]
    windows = sliding_window_view(emphasised, WINDOW)[::HOP]
    blocks = [_cepstra(windows[at : at + COLUMNS_AT_ONCE]) for at in range(0, columns, COLUMNS_AT_ONCE)]
    return np.ascontiguousarray(np.concatenate(blocks).T, np.float32)


def _cepstra(windows: NDArray[np.float64]) -> NDArray[np.float64]:
    power = np.abs(np.fft.rfft(INT16_SCALE * windows, FFT_SIZE)) ** 2 / FFT_SIZE
    cepstra = dct(_log(power @ _FILTERS), norm="ortho")[:, :COEFFICIENTS]
    cepstra *= 1 + LIFTER / 2 * np.sin(np.pi * np.arange(COEFFICIENTS) / LIFTER)
    cepstra[:, 0] = _log(power.sum(axis=1))
    return np.asarray(cepstra)


def _log(energies: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(np.where(energies == 0, np.finfo(float).eps, energies))


def _filters() -> NDArray[np.float64]:
    """[frequencies, bands]: triangles of height 1 on HTK's mel scale, with their corners on whole bins."""
    hertz = np.geomspace(700, 700 + RATE / 2, BANDS + 2) - 700
    corners = sliding_window_view(np.floor((FFT_SIZE + 1) * hertz / RATE), 3)
    return np.stack([np.interp(range(FFT_SIZE // 2 + 1), each, [0, 1, 0]) for each in corners], axis=1)


_FILTERS = _filters()
