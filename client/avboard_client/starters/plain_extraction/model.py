"""A stand-in extractor that returns the mixture. Put your network in its place."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray


class Extractor(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(1))

    def extract(self, mixture: NDArray[np.float32], video: NDArray[np.uint8] | None = None) -> torch.Tensor:
        """Gives the target's speech, as long as the mixture.

        `mixture` is [samples] at 16 kHz, and `video` is the target's mouth, [frames, 96, 96] at 25 fps.
        Name only the inputs that you use. One with a default may be absent from a track.
        """
        return self.gain * torch.tensor(mixture, device=self.gain.device)


def load(folder: Path, device: str) -> Extractor:
    model = Extractor()
    if (weights := folder / "weights.pt").exists():
        model.load_state_dict(torch.load(weights, map_location="cpu"))
    return model.to(device).eval()
