"""Falcon: audio and lip features are added, separated in one pass, and mask the audio features."""

from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from baselines.blocks.clock import SAMPLES_A_FRAME
from baselines.falcon.audio import AudioCodec, complex_product
from baselines.falcon.contrast import SpeakerEmbedding
from baselines.falcon.layers import FrameNorm
from baselines.falcon.separator import Separator
from baselines.falcon.sizes import Sizes


class LipCue(nn.Module):
    """Brings the frozen encoder's features to the audio's channels."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, units: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.narrow = nn.Linear(width, units)
        self.lstm = nn.LSTM(units, units, batch_first=True)
        self.widen = nn.Linear(units, channels)

    def calibrate(self, frames: Tensor) -> None:
        """From [frames, width]. What all mouths have in common would otherwise drown their differences."""
        deviation, self.mean = torch.std_mean(frames, 0, correction=0)
        self.deviation = deviation.clamp(min=deviation.mean() / 10 + 1e-6)

    def forward(self, lips: Tensor) -> Tensor:
        narrowed = self.narrow((lips - self.mean) / self.deviation)
        cue: Tensor = self.widen(narrowed + self.lstm(narrowed)[0])
        return cue


class Falcon(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        channels = sizes.channels
        self.lips = sizes.lip_encoder()
        self.lips.requires_grad_(False).eval()
        self.cue = LipCue(self.lips.width, sizes.lip_units, channels)
        self.audio = AudioCodec(sizes.hop, channels)
        self.entry = nn.Sequential(FrameNorm(channels, eps=1e-10), nn.PReLU(), nn.Linear(channels, channels))
        # Convolutions and LSTMs treat all bins alike, and would not know a low voice from a high one.
        self.bins = nn.Parameter(torch.randn(sizes.hop + 1, channels) / 2)
        self.separator = Separator(sizes)
        self.mask = nn.Sequential(nn.PReLU(), nn.Linear(channels, channels))
        # Only the loss runs it.
        self.speaker = SpeakerEmbedding(channels, sizes.speaker_width)

    def train(self, mode: bool = True) -> Self:
        """The frozen encoder's batch norms keep their statistics."""
        super().train(mode)
        self.lips.eval()
        return self

    def forward(
        self, mixture: Tensor, video: Tensor, video_lengths: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The target's samples, and the masked features that they are decoded from."""
        features = self.audio.encode(mixture)
        cue = self._at_audio_rate(self.cue(self.lips(video, video_lengths)), video_lengths, features.shape[1])
        mask = self.mask(self.separator(self.entry(features) + self.bins + cue[:, :, None]))
        masked = complex_product(mask, features)
        return self.audio.decode(masked, mixture.shape[-1]), masked

    @torch.no_grad()
    def extract(self, mixture: NDArray[Any], video: NDArray[Any]) -> Tensor:
        inputs = (torch.tensor(array[None], device=self.bins.device) for array in (mixture, video))
        samples: Tensor = self(*inputs)[0][0]
        return samples

    def _at_audio_rate(self, cue: Tensor, lengths: Tensor | None, frames: int) -> Tensor:
        """Each audio frame takes the picture on screen at its centre. A short video holds its last."""
        shown = torch.arange(frames, device=cue.device) * self.audio.hop // SAMPLES_A_FRAME
        last = shown.new_tensor([cue.shape[1] - 1]) if lengths is None else lengths - 1
        return cue.take_along_dim(shown.minimum(last[:, None])[..., None], dim=1)
