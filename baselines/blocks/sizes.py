"""The settings that the networks share."""

from dataclasses import dataclass, fields

from baselines.blocks.lip_encoder import CROP, RESNET_18, LipEncoder


@dataclass(frozen=True, kw_only=True)
class LipSizes:
    lip_channels: tuple[int, ...] = RESNET_18
    lip_blocks: int = 2
    lip_shrink: int = 1

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            counts = value if isinstance(value, tuple) else [value]
            if field.type in (int, tuple[int, ...]) and min(counts, default=0) < 1:
                raise ValueError(f"{field.name} must be at least 1")
        if self.lip_shrink > CROP:
            raise ValueError(f"lip_shrink can be at most {CROP}")

    def lip_encoder(self) -> LipEncoder:
        return LipEncoder(self.lip_channels, self.lip_blocks, self.lip_shrink)


@dataclass(frozen=True)
class RecogniserSizes(LipSizes):
    # Characters, and three more for the blank, the sentence's boundary and an unknown character.
    classes: int
    width: int
    heads: int
    layers: int
    feed_forward: int
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads or self.width % 2:
            raise ValueError("width must be even, and a multiple of heads")
        if not 0 <= self.dropout < 1:
            raise ValueError("dropout must be at least 0 and under 1")


@dataclass(frozen=True)
class HybridSizes(RecogniserSizes):
    """Of Conformers under a CTC head and a Transformer decoder."""

    kernel: int = 31
    decoder_layers: int = 6
    # CTC's share of the score while decoding.
    ctc_share: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel % 2 == 0:
            raise ValueError("kernel must be odd")
        if not 0 <= self.ctc_share <= 1:
            raise ValueError("ctc_share must be from 0 to 1")
