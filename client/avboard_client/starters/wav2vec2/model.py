"""A Hugging Face CTC model with greedy decoding. prepare.py saves it in weights/."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForCTC, AutoProcessor


class Recogniser(torch.nn.Module):
    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.processor = AutoProcessor.from_pretrained(weights)
        # transformers keeps the type that the weights were saved in, and the inputs are float32.
        self.network = AutoModelForCTC.from_pretrained(weights).float()

    def logits(self, audio: NDArray[np.float32]) -> torch.Tensor:
        inputs = self.processor(audio, sampling_rate=16_000, return_tensors="pt").to(self.network.device)
        logits: torch.Tensor = self.network(**inputs).logits[0]
        return logits

    def decode(self, logits: torch.Tensor) -> str:
        return str(self.processor.decode(logits.argmax(dim=-1).tolist()))

    def transcribe(self, audio: NDArray[np.float32]) -> str:
        return self.decode(self.logits(audio))


def load(folder: Path, device: str) -> Recogniser:
    return Recogniser(folder / "weights").to(device).eval()
