"""SyncNet as a judge, from the operator's weights. It embeds a clip a few windows at a time."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from evaluator.judges.interfaces import RATE, Floats
from evaluator.judges.torch_runtime import best_device
from evaluator.readers.video import FRAME_RATE, Frames
from evaluator.sync.mfcc import mfcc
from evaluator.sync.network import COLUMNS_A_FRAME, WINDOW_FRAMES
from evaluator.sync.weights import load_network

WINDOWS_AT_ONCE = 16


class SyncJudge:
    """Call it inside `infer_each`, which gives each clip a thread."""

    def __init__(self, path: Path, jobs: int) -> None:
        self.device = best_device()
        self._network = load_network(path).to(self.device)
        self.shape = self._network.shape

    def embed_lips(self, pictures: Iterator[Frames]) -> Floats:
        """A row for each window. As in the released code, the last window of a clip is left out."""
        return self._embed(self._network.embed_lips, _overlapping_runs(pictures))[:-1]

    def embed_voice(self, samples: Floats) -> Floats:
        return self._embed(self._network.embed_voice, _overlapping_cepstra(samples))

    def _embed(self, stream: Callable[[Tensor], Tensor], pieces: Iterator[NDArray[Any]]) -> Floats:
        # One buffer: small arrays kept between the network's large ones would fragment the heap.
        rows = bytearray()
        for piece in pieces:
            rows += stream(torch.from_numpy(piece).to(self.device)[None])[0].cpu().numpy().tobytes()
        return np.frombuffer(rows, np.float32).reshape(-1, self.shape.head[-1])


def _overlapping_runs(pictures: Iterator[Frames]) -> Iterator[Frames]:
    run = list(islice(pictures, WINDOW_FRAMES - 1))
    while further := list(islice(pictures, WINDOWS_AT_ONCE)):
        yield np.stack(run := run[1 - WINDOW_FRAMES :] + further)


def _overlapping_cepstra(samples: Floats) -> Iterator[Floats]:
    cepstra, windows = mfcc(samples), len(samples) * FRAME_RATE // RATE - WINDOW_FRAMES
    for first in range(0, windows, WINDOWS_AT_ONCE):
        last = min(first + WINDOWS_AT_ONCE, windows) - 1
        yield cepstra[:, COLUMNS_A_FRAME * first : COLUMNS_A_FRAME * (last + WINDOW_FRAMES)]
