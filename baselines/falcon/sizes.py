from dataclasses import dataclass

from baselines.blocks.sizes import LipSizes


@dataclass(frozen=True)
class Sizes(LipSizes):
    # In samples. The window is two hops.
    hop: int = 128
    channels: int = 112
    separator_channels: int = 64
    kernel: int = 5
    # The LSTMs at each resolution, from the finest. Their count is the separator's depth.
    frequency_units: tuple[int, ...] = (64, 24, 24, 24)
    time_units: tuple[int, ...] = (160, 48, 48, 48)
    heads: int = 4
    key_channels: int = 4
    lip_units: int = 32
    speaker_width: int = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channels % 2:
            raise ValueError("channels must be even, since pairs of them are complex numbers")
        if self.kernel % 2 == 0:
            raise ValueError("kernel must be odd")
        if self.separator_channels % self.heads:
            raise ValueError("heads must divide separator_channels")
        if len(self.frequency_units) != len(self.time_units):
            raise ValueError("frequency_units and time_units must be equally long")
