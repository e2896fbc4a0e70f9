"""ResNet's stages, over pictures or over time."""

from collections.abc import Sequence

from torch import Tensor, nn

from baselines.blocks.padding import put_back


class ResidualBlock(nn.Module):
    def __init__(self, axes: int, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        convolution, norm = {1: (nn.Conv1d, nn.BatchNorm1d), 2: (nn.Conv2d, nn.BatchNorm2d)}[axes]
        self.branch = nn.Sequential(
            convolution(inputs, outputs, 3, stride, padding=1, bias=False),
            norm(outputs),
            nn.SiLU(),
            convolution(outputs, outputs, 3, padding=1, bias=False),
            norm(outputs),
        )
        self.shortcut: nn.Module = nn.Identity()
        if stride != 1 or inputs != outputs:
            self.shortcut = nn.Sequential(convolution(inputs, outputs, 1, stride, bias=False), norm(outputs))

    def forward(self, features: Tensor, is_real: Tensor | None = None) -> Tensor:
        branch, shortcut = (through(path, features, is_real) for path in (self.branch, self.shortcut))
        return nn.functional.silu(branch + shortcut)


def through(layer: nn.Module, features: Tensor, is_real: Tensor | None) -> Tensor:
    """Over time, `is_real` [batch, frames] keeps padding out of the batch norms, and at zero after them."""
    if isinstance(layer, nn.Sequential):
        for part in layer:
            features = through(part, features, is_real)
        return features
    if isinstance(layer, nn.BatchNorm1d) and is_real is not None:
        steps = is_real.repeat_interleave(features.shape[-1] // is_real.shape[1], 1)
        return put_back(layer(features.mT[steps]), steps).mT
    output: Tensor = layer(features, is_real) if isinstance(layer, ResidualBlock) else layer(features)
    return output


def residual_stages(axes: int, channels: Sequence[int], blocks: int) -> nn.Sequential:
    """Takes `channels[0]`, and every later stage halves the size. ResNet-18 has four stages of two blocks."""
    stages, inputs = nn.Sequential(), channels[0]
    for stage, outputs in enumerate(channels):
        for block in range(blocks):
            stages.append(ResidualBlock(axes, inputs, outputs, stride=2 if stage and not block else 1))
            inputs = outputs
    return stages
