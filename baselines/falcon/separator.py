"""Falcon's separator: a U-Net that visits each resolution once."""

from torch import Tensor, nn

from baselines.falcon.layers import FrameAttention, FrameNorm, Recurrence, depthwise, enlarged
from baselines.falcon.sizes import Sizes


class TimeFrequencyBlock(nn.Module):
    """The paper's TFRB: both ways along frequency, forwards along time, then attention over the past."""

    def __init__(self, sizes: Sizes, level: int) -> None:
        super().__init__()
        channels = sizes.separator_channels
        self.frequency_norm, self.time_norm, self.attention_norm = (FrameNorm(channels) for _ in range(3))
        self.frequency = Recurrence(channels, sizes.frequency_units[level], bidirectional=True)
        self.time = Recurrence(channels, sizes.time_units[level], bidirectional=False)
        self.attention = FrameAttention(channels, sizes.heads, sizes.key_channels)

    def forward(self, features: Tensor) -> Tensor:
        features = features.add(self.frequency(self.frequency_norm(features)))
        features = features.add(self.time(self.time_norm(features).transpose(1, 2)).transpose(1, 2))
        return features.add(self.attention(self.attention_norm(features)))


class ContextInjection(nn.Module):
    """The paper's GCI: the global context gates a skip connection, and is added to it."""

    def __init__(self, channels: int, kernel: int, factor: int) -> None:
        super().__init__()
        self.local, self.gate, self.shift = (depthwise(channels, kernel) for _ in range(3))
        self.factor = factor

    def forward(self, skip: Tensor, context: Tensor) -> Tensor:
        gate = enlarged(self.gate(context).sigmoid(), self.factor, skip)
        return enlarged(self.shift(context), self.factor, skip).addcmul(gate, self.local(skip))


class Separator(nn.Module):
    """Level 0 is the spectrogram's own grid, and each further level halves both of its axes."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        channels, levels = sizes.separator_channels, range(len(sizes.time_units))
        self.narrow = nn.Sequential(nn.Linear(sizes.channels, channels), FrameNorm(channels), nn.PReLU())
        self.halvings = nn.ModuleList(depthwise(channels, sizes.kernel, stride=2) for _ in levels[1:])
        self.injections = nn.ModuleList(
            ContextInjection(channels, sizes.kernel, factor=2 ** (levels[-1] - level)) for level in levels
        )
        self.blocks = nn.ModuleList(TimeFrequencyBlock(sizes, level) for level in levels)
        self.widen = nn.Linear(channels, sizes.channels)

    def forward(self, features: Tensor) -> Tensor:
        skips = [self.narrow(features)]
        for halve in self.halvings:
            skips.append(halve(skips[-1]))
        context = self.blocks[-1](skips[-1])
        decoded = context + self.injections[-1](skips[-1], context)
        for level in reversed(range(len(self.halvings))):
            skip = skips[level]
            merged = skip + self.injections[level](skip, context) + enlarged(decoded, 2, skip)
            decoded = self.blocks[level](merged)
        return features.add(self.widen(decoded))
