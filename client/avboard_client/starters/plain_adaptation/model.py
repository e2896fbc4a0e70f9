"""An untrained CTC recogniser, which the service adapts to each utterance. Put your network in its place."""

from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

# Class 0 is the blank, as bundle.toml says.
CHARACTERS = ["", *"的一是不了在人有我他"]
SAMPLES_PER_FRAME = 640


class Recogniser(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.audio_encoder = torch.nn.Linear(SAMPLES_PER_FRAME, 32)
        self.video_encoder = torch.nn.Linear(96 * 96, 32)
        self.norm = torch.nn.LayerNorm(32)
        self.head = torch.nn.Linear(32, len(CHARACTERS))

    def logits(
        self, audio: NDArray[np.float32] | None = None, video: NDArray[np.uint8] | None = None
    ) -> torch.Tensor:
        """Gives [frames, classes]. Adaptation needs their gradients, so do not turn those off here.

        `audio` is [samples] at 16 kHz, and `video` is [frames, 96, 96] at 25 fps.
        Name only the inputs that you use. One with a default may be absent from a track.
        """
        device = self.head.weight.device
        streams = []
        if audio is not None:
            padded = np.pad(audio, (0, -len(audio) % SAMPLES_PER_FRAME))
            streams.append(
                self.audio_encoder(torch.tensor(padded, device=device).view(-1, SAMPLES_PER_FRAME))
            )
        if video is not None:
            streams.append(self.video_encoder(torch.tensor(video, device=device).flatten(1) / 255))
        fused = torch.nn.utils.rnn.pad_sequence(streams).sum(dim=1)
        logits: torch.Tensor = self.head(self.norm(fused))
        return logits

    def decode(self, logits: torch.Tensor) -> str:
        """Optional. It saves a forward pass at each step that is scored."""
        return "".join(CHARACTERS[index] for index, _ in groupby(logits.argmax(dim=-1).tolist()))

    def transcribe(
        self, audio: NDArray[np.float32] | None = None, video: NDArray[np.uint8] | None = None
    ) -> str:
        return self.decode(self.logits(audio, video))


def load(folder: Path, device: str) -> Recogniser:
    torch.manual_seed(0)
    model = Recogniser()
    if (weights := folder / "weights.pt").exists():
        model.load_state_dict(torch.load(weights, map_location="cpu"))
    return model.to(device).eval()
