"""Whisper with greedy decoding, 30 s at a time. prepare.py saves it in weights/."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import WhisperForConditionalGeneration, WhisperProcessor

LANGUAGE = "en"


class Recogniser(torch.nn.Module):
    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.processor = WhisperProcessor.from_pretrained(weights, language=LANGUAGE, task="transcribe")
        # The large ones are saved in float16, in which adaptation's small steps are lost.
        self.network = WhisperForConditionalGeneration.from_pretrained(weights).float()

    def transcribe(self, audio: NDArray[np.float32]) -> str:
        tokens = [token for features in self.windows(audio) for token in self.hypothesis(features)]
        return str(self.processor.tokenizer.decode(tokens)).strip()

    def logits(self, audio: NDArray[np.float32]) -> torch.Tensor:
        """Teacher-forced on the current hypothesis: a row for each of its tokens, and one for its end."""
        prompt = self.processor.tokenizer.prefix_tokens
        rows = []
        for features in self.windows(audio):
            tokens = (prompt + self.hypothesis(features))[: self.network.config.max_target_positions]
            forced = torch.tensor([tokens], device=features.device)
            logits = self.network(features, decoder_input_ids=forced, use_cache=False).logits
            rows.append(logits[0, len(prompt) - 1 :])
        return torch.cat(rows)

    def windows(self, audio: NDArray[np.float32]) -> list[torch.Tensor]:
        """The processor would drop everything past 30 s."""
        length = self.processor.feature_extractor.n_samples
        pieces = [audio[start : start + length] for start in range(0, len(audio), length)]
        features = self.processor(pieces, sampling_rate=16_000, return_tensors="pt").input_features
        return list(features.to(self.network.device).split(1))

    @torch.no_grad()
    def hypothesis(self, features: torch.Tensor) -> list[int]:
        tokens = self.network.generate(
            features, language=LANGUAGE, task="transcribe", num_beams=1, do_sample=False
        )
        # Whisper numbers its special tokens from the end of text upwards.
        return [token for token in tokens[0].tolist() if token < self.processor.tokenizer.eos_token_id]


def load(folder: Path, device: str) -> Recogniser:
    return Recogniser(folder / "weights").to(device).eval()
