"""Layers on feature maps of shape [batch, frames, bins, channels]. None lets a frame see a later one."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class FrameNorm(nn.Module):
    """Normalises each frame over its bins and channels, which keeps the spectrum's shape."""

    def __init__(self, channels: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.eps = eps

    def forward(self, features: Tensor) -> Tensor:
        frame = features.shape[-2:]
        return functional.layer_norm(
            features, frame, self.weight.expand(frame), self.bias.expand(frame), self.eps
        )


class CausalConvolution(nn.Conv2d):
    """Padded before the first frame, and on both sides in frequency."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, (0, kernel // 2), groups=groups, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        padded = functional.pad(features, (0, 0, 0, 0, self.kernel_size[0] - 1, 0))
        return super().forward(padded.movedim(-1, 1)).movedim(1, -1)


def depthwise(channels: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(CausalConvolution(channels, channels, kernel, stride, channels), FrameNorm(channels))


def enlarged(coarse: Tensor, factor: int, fine: Tensor) -> Tensor:
    """By a whole factor: stretching to the fine map's size would show some frames too early."""
    repeated = functional.interpolate(coarse.movedim(-1, 1), scale_factor=factor).movedim(1, -1)
    return repeated[:, : fine.shape[1], : fine.shape[2]]


class Recurrence(nn.Module):
    """An LSTM along the second axis from the end."""

    def __init__(self, channels: int, units: int, bidirectional: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, units, batch_first=True, bidirectional=bidirectional)
        self.output = nn.Linear(units * (1 + bidirectional), channels)

    def forward(self, features: Tensor) -> Tensor:
        states, _ = self.lstm(features.flatten(0, -3))
        output: Tensor = self.output(states)
        return output.reshape(features.shape)


class FrameAttention(nn.Module):
    """Each frame, with all its bins, attends to itself and the frames before it."""

    def __init__(self, channels: int, heads: int, key_channels: int) -> None:
        super().__init__()
        self.heads = heads
        self.queries = nn.Linear(channels, heads * key_channels)
        self.keys = nn.Linear(channels, heads * key_channels, bias=False)
        self.values = nn.Linear(channels, channels)
        self.output = nn.Linear(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        queries, keys, values = (
            layer(features).unflatten(-1, (self.heads, -1)).movedim(-2, 1).flatten(-2)
            for layer in (self.queries, self.keys, self.values)
        )
        attended = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        by_bin = torch.unflatten(attended, -1, (features.shape[2], -1)).movedim(1, -2).flatten(-2)
        output: Tensor = self.output(by_bin)
        return output
