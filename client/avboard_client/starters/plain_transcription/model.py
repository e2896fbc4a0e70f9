"""A stand-in lip reader that says the same thing every time. Put your network in its place."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

WORDS = ["THE", "AND", "YOU", "THAT"]


class Recogniser(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.word_scores = torch.nn.Parameter(torch.zeros(len(WORDS)))

    def transcribe(
        self, video: NDArray[np.uint8] | None = None, audio: NDArray[np.float32] | None = None
    ) -> str:
        """`video` is [frames, 96, 96] at 25 fps, and `audio` is [samples] at 16 kHz.

        Name only the inputs that you use. One with a default may be absent from a track.
        """
        return WORDS[int(self.word_scores.argmax())]


def load(folder: Path, device: str) -> Recogniser:
    model = Recogniser()
    if (weights := folder / "weights.pt").exists():
        model.load_state_dict(torch.load(weights, map_location="cpu"))
    return model.to(device).eval()
