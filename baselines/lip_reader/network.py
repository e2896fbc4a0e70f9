"""A Conformer that attends to prototypes of the training speakers, beside the clip's own frames."""

from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from baselines.blocks.conformer import Conformer, Memory
from baselines.blocks.hybrid_head import HybridHead
from baselines.blocks.padding import within_lengths
from baselines.blocks.vocabulary import Vocabulary
from baselines.lip_reader.patterns import DynamicPattern, StaticPattern
from baselines.lip_reader.sizes import LipReaderSizes


class MemoryPrompt(nn.Module):
    """One pair of projections serves every head of every layer that the bank prompts."""

    bank: Tensor

    def __init__(self, sizes: LipReaderSizes, pattern_width: int) -> None:
        super().__init__()
        self.register_buffer("bank", torch.zeros(sizes.prototypes, pattern_width))
        self.to_keys = nn.Linear(pattern_width, sizes.width // sizes.heads, bias=False)
        self.to_values = nn.Linear(pattern_width, sizes.width // sizes.heads, bias=False)

    def forward(self) -> Memory:
        # From unit length to unit variance, the scale of the frames beside them.
        prototypes = self.bank * self.bank.shape[1] ** 0.5
        return Memory(self.to_keys(prototypes), self.to_values(prototypes))


class LipReader(nn.Module):
    def __init__(self, sizes: LipReaderSizes) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(sizes.classes)
        self.frontend = sizes.lip_encoder()
        self.prompts, self.patterns = nn.ModuleDict(), nn.ModuleDict()
        inputs = self.frontend.width
        for kind, use, pattern, width in (
            ("static", sizes.static, StaticPattern, sizes.static_width),
            ("dynamic", sizes.dynamic, DynamicPattern, sizes.dynamic_width),
        ):
            if use == "memory":
                self.prompts[kind] = MemoryPrompt(sizes, width)
            elif use == "joined":
                self.patterns[kind] = pattern(sizes).requires_grad_(False)
                inputs += width
        self.encoder = Conformer(inputs, sizes)
        self.head = HybridHead(sizes)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.patterns.eval()
        return self

    def forward(self, video: Tensor, lengths: Tensor | None = None) -> Tensor:
        patterns = [pattern(video, lengths)[:, None] for pattern in self.patterns.values()]
        joined = [pattern.expand(-1, video.shape[1], -1) for pattern in patterns]
        frames = torch.cat([self.frontend(video, lengths), *joined], -1)
        memories = {kind: prompt() for kind, prompt in self.prompts.items()}
        layers = len(self.encoder.layers)
        by_layer = [memories.get("static" if layer < layers // 2 else "dynamic") for layer in range(layers)]
        encoded: Tensor = self.encoder(frames, within_lengths(video, lengths), by_layer)
        return encoded

    def transcribe(self, video: NDArray[Any]) -> str:
        encoded = self(torch.tensor(video[None], device=self.vocabulary.code_points.device))[0]
        return self.vocabulary.decode(self.head.greedy(encoded))
