"""In the manner of ViSpeR: a Conformer for each stream, their fusion, CTC and a Transformer decoder."""

from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from baselines.blocks.conformer import Conformer
from baselines.blocks.hybrid_head import HybridHead
from baselines.blocks.lip_encoder import RESNET_18
from baselines.blocks.padding import within_lengths
from baselines.blocks.sizes import HybridSizes
from baselines.blocks.vocabulary import Vocabulary
from baselines.dysarthria.audio_frontends import WaveformResNet
from baselines.dysarthria.streams import batch_of_one

# The stem leaves 160 steps a frame, and each later stage halves them.
MOST_AUDIO_STAGES = 6


@dataclass(frozen=True)
class ConformerSizes(HybridSizes):
    audio_channels: tuple[int, ...] = RESNET_18
    audio_blocks: int = 2
    fusion_width: int = 8192

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.audio_channels) > MOST_AUDIO_STAGES:
            raise ValueError(f"audio_channels can have at most {MOST_AUDIO_STAGES} stages")


class ConformerRecogniser(nn.Module):
    def __init__(self, sizes: ConformerSizes) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(sizes.classes)
        self.audio_frontend = WaveformResNet(sizes.audio_channels, sizes.audio_blocks)
        self.video_frontend = sizes.lip_encoder()
        self.audio_encoder = Conformer(self.audio_frontend.width, sizes)
        self.video_encoder = Conformer(self.video_frontend.width, sizes)
        self.fusion = nn.Sequential(
            nn.Linear(2 * sizes.width, sizes.fusion_width),
            nn.LayerNorm(sizes.fusion_width),
            nn.ReLU(),
            nn.Linear(sizes.fusion_width, sizes.width),
        )
        self.head = HybridHead(sizes)

    def forward(self, audio: Tensor, video: Tensor, lengths: Tensor | None = None) -> Tensor:
        is_real = within_lengths(video, lengths)
        heard = self.audio_encoder(self.audio_frontend(audio, is_real), is_real)
        seen = self.video_encoder(self.video_frontend(video, lengths), is_real)
        fused: Tensor = self.fusion(torch.cat([heard, seen], -1))
        return fused

    def logits(self, audio: NDArray[Any], video: NDArray[Any]) -> Tensor:
        """Teacher-forced on the current hypothesis. They include CTC's share, so that its head can adapt."""
        encoded = self._encode(audio, video)
        return self.head.scores_along(self.head.greedy(encoded), encoded)

    def decode(self, logits: Tensor) -> str:
        """The last row is the sentence's end."""
        return self.vocabulary.decode(logits[:-1].argmax(-1))

    def transcribe(self, audio: NDArray[Any], video: NDArray[Any]) -> str:
        return self.vocabulary.decode(self.head.greedy(self._encode(audio, video)))

    def _encode(self, audio: NDArray[Any], video: NDArray[Any]) -> Tensor:
        encoded: Tensor = self(**batch_of_one(audio, video, self.vocabulary.code_points.device))[0]
        return encoded
