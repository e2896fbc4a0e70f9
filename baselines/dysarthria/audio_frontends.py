"""Each turns [batch, 640 × frames] samples into [batch, frames, width]."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from baselines.blocks.clock import RATE, SAMPLES_A_FRAME
from baselines.blocks.resnet import residual_stages, through

BANDS, FFT, WINDOW, HOP = 26, 512, 400, 160
STEM_STRIDE = 4


class StackedFilterbanks(nn.Module):
    """AV-HuBERT's: 26 log mel energies every 10 ms, four of them to a frame."""

    triangles: Tensor
    window: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        mels = torch.log1p(torch.fft.rfftfreq(FFT, 1 / RATE) / 700)
        distances = (mels / mels[-1] * (BANDS + 1) - torch.arange(1, BANDS + 1)[:, None]).abs()
        self.register_buffer("triangles", (1 - distances).clamp(min=0), persistent=False)
        self.register_buffer("window", torch.hann_window(WINDOW), persistent=False)
        self.projection = nn.Linear(BANDS * SAMPLES_A_FRAME // HOP, width)

    def log_energies(self, audio: Tensor) -> Tensor:
        spectra = torch.stft(audio, FFT, HOP, WINDOW, self.window, pad_mode="constant", return_complex=True)
        return (self.triangles @ spectra[..., :-1].abs().square() + 1e-6).log().mT

    def forward(self, audio: Tensor) -> Tensor:
        stacked = self.log_energies(audio).reshape(len(audio), -1, self.projection.in_features)
        features: Tensor = self.projection(nn.functional.layer_norm(stacked, stacked.shape[-1:]))
        return features


class WaveformResNet(nn.Module):
    def __init__(self, channels: Sequence[int], blocks: int) -> None:
        super().__init__()
        self.width = channels[-1]
        self.layers = nn.Sequential(
            nn.Conv1d(1, channels[0], 80, STEM_STRIDE, padding=38, bias=False),
            nn.BatchNorm1d(channels[0]),
            nn.SiLU(),
            residual_stages(1, channels, blocks),
            nn.AvgPool1d(SAMPLES_A_FRAME // STEM_STRIDE // 2 ** (len(channels) - 1)),
        )

    def forward(self, audio: Tensor, is_real: Tensor) -> Tensor:
        return through(self.layers, audio[:, None], None if is_real.all() else is_real).mT
