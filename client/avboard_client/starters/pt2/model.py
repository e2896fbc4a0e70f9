"""Runs weights.pt2, which prepare.py exports. The network's source code need not travel."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.export.passes import move_to_device_pass

SAMPLES_PER_FRAME = 640


class Extractor(torch.nn.Module):
    def __init__(self, program: torch.export.ExportedProgram, device: str) -> None:
        super().__init__()
        self.device = device
        self.network = move_to_device_pass(program, device).module()

    def extract(self, mixture: NDArray[np.float32], video: NDArray[np.uint8] | None = None) -> torch.Tensor:
        if video is None:
            video = np.zeros((len(mixture) // SAMPLES_PER_FRAME + 1, 96, 96), np.uint8)
        speech: torch.Tensor = self.network(
            torch.tensor(mixture, device=self.device), torch.tensor(video, device=self.device)
        )
        return speech


def load(folder: Path, device: str) -> Extractor:
    # An exported network keeps the mode that it was exported in, and refuses eval().
    return Extractor(torch.export.load(folder / "weights.pt2"), device)
