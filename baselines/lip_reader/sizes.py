from dataclasses import dataclass
from typing import Literal

from baselines.blocks.sizes import HybridSizes

# memory: prototypes join the keys and values. joined: the clip's own pattern joins each frame's features.
Use = Literal["memory", "joined", "off"]


@dataclass(frozen=True)
class LipReaderSizes(HybridSizes):
    static: Use = "memory"
    dynamic: Use = "memory"
    prototypes: int = 100
    static_width: int = 512
    dynamic_width: int = 256
    pattern_channels: tuple[int, ...] = (32, 64, 128, 256)
    cutoff_hertz: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.static == "memory" and self.layers < 2:
            raise ValueError("the static memory needs a lower half, so layers must be at least 2")
        if not 0 < self.cutoff_hertz < 12.5:
            raise ValueError("cutoff_hertz must be between 0 and 12.5, half the frame rate")
