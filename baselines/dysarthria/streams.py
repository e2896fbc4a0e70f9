"""Sound and video on one clock."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from baselines.blocks.clock import SAMPLES_A_FRAME


def aligned(audio: NDArray[Any], video: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """640 samples a frame, at unit variance. The shorter stream is padded with silence, or with black."""
    frames = max(len(video), round(len(audio) / SAMPLES_A_FRAME))
    audio = ((audio - audio.mean()) / (audio.std() + 1e-8))[: frames * SAMPLES_A_FRAME]
    return {
        "audio": np.pad(audio, (0, frames * SAMPLES_A_FRAME - len(audio))).astype(np.float32),
        "video": np.pad(video, ((0, frames - len(video)), (0, 0), (0, 0))),
    }


def batch_of_one(audio: NDArray[Any], video: NDArray[Any], device: torch.device) -> dict[str, Tensor]:
    return {name: torch.tensor(array[None], device=device) for name, array in aligned(audio, video).items()}
