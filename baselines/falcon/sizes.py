from dataclasses import asdict, dataclass

from baselines.blocks.lip_encoder import CROP, RESNET_18


@dataclass(frozen=True)
class Sizes:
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
    lip_channels: tuple[int, ...] = RESNET_18
    lip_blocks: int = 2
    lip_shrink: int = 1
    lip_units: int = 32
    speaker_width: int = 64

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if min(value if isinstance(value, tuple) else [value], default=0) < 1:
                raise ValueError(f"{name} takes only numbers of 1 or more, and cannot be empty")
        rules = {
            "channels must be even, since pairs of them are complex numbers": self.channels % 2 == 0,
            "kernel must be odd": self.kernel % 2 == 1,
            "heads must divide separator_channels": self.separator_channels % self.heads == 0,
            "frequency_units and time_units must be equally long": len(self.frequency_units)
            == len(self.time_units),
            f"lip_shrink can be at most {CROP}": self.lip_shrink <= CROP,
        }
        for rule, is_kept in rules.items():
            if not is_kept:
                raise ValueError(rule)
