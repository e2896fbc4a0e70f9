"""How a speaker looks and how a speaker moves, each as one unit vector for a clip."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from baselines.blocks.clock import FRAME_RATE
from baselines.blocks.lip_encoder import LipEncoder
from baselines.lip_reader.sizes import LipReaderSizes


def high_pass(features: Tensor, cutoff_hertz: float) -> Tensor:
    """Along the first axis of [frames, width]."""
    passes = torch.fft.rfftfreq(len(features), 1 / FRAME_RATE, device=features.device) >= cutoff_hertz
    filtered: Tensor = torch.fft.irfft(
        torch.fft.rfft(features.float(), dim=0) * passes[:, None], len(features), 0
    )
    return filtered


class Pattern(nn.Module):
    def __init__(self, sizes: LipReaderSizes, width: int) -> None:
        super().__init__()
        self.width = width
        self.cnn = LipEncoder(sizes.pattern_channels, 1, sizes.lip_shrink, frames_behind=0, frames_ahead=0)
        self.projection = nn.Linear(self.cnn.width, width)

    def frame_features(self, video: Tensor, lengths: Tensor | None = None) -> Sequence[Tensor]:
        """Each clip's [frames, width]. No frame's features depend on another frame."""
        features = self.projection(self.cnn(video, lengths))
        if lengths is None:
            return list(features)
        return [clip[:length] for clip, length in zip(features, lengths.tolist(), strict=True)]

    def pooled(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, video: Tensor, lengths: Tensor | None = None) -> Tensor:
        patterns = torch.stack(list(map(self.pooled, self.frame_features(video, lengths))))
        return nn.functional.normalize(patterns)


class StaticPattern(Pattern):
    def __init__(self, sizes: LipReaderSizes) -> None:
        super().__init__(sizes, sizes.static_width)

    def pooled(self, features: Tensor) -> Tensor:
        return nn.functional.normalize(features).mean(0)


class DynamicPattern(Pattern):
    def __init__(self, sizes: LipReaderSizes) -> None:
        super().__init__(sizes, width := sizes.dynamic_width)
        self.cutoff_hertz = sizes.cutoff_hertz
        # What passes the filter has a mean of zero, and only convolutions over time can tell its order.
        self.temporal = nn.Sequential(
            nn.Conv1d(width, width, 5, padding=2), nn.SiLU(), nn.Conv1d(width, width, 5, padding=2), nn.SiLU()
        )

    def pooled(self, features: Tensor) -> Tensor:
        changes = high_pass(features, self.cutoff_hertz)
        pattern: Tensor = self.temporal(nn.functional.layer_norm(changes, changes.shape).T).mean(1)
        return pattern
