from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from baselines.lip_reader.sizes import LipReaderSizes
from baselines.training.recognition import HybridLoss
from baselines.training.settings import Settings, Training
from evaluator.checkpoints.bundle_settings import NotNegative
from evaluator.readers.toml import Table, invalid

Region = Literal["mouth", "face"]


class Patterns(Table):
    """How the speakers' patterns are learnt, before the lip reader is."""

    # Of the memories' patterns. A joined one can see only what the lip reader sees.
    region: Region = "face"
    # An ArcFace model in ONNX, for the static memory. With none, a face encoder is trained.
    face_model: str = ""
    clips_per_speaker: PositiveInt = 10
    frames: PositiveInt = 50
    negative_weight: NotNegative = 1
    reversal_weight: NotNegative = 0.1
    training: Training = Training(epochs=10, batch_size=32, batch_frames=0)


class LipReaderSettings(Settings):
    network: LipReaderSizes
    loss: HybridLoss = HybridLoss()
    region: Region = "mouth"
    # A face is the central square, whose side is this share of the frame's shorter one.
    face_side: Annotated[float, Field(gt=0.1, le=1)] = 0.7
    augment: bool = True
    patterns: Patterns = Patterns()

    @model_validator(mode="after")
    def _check_face_model(self) -> Self:
        if self.patterns.face_model and self.network.static != "memory":
            raise invalid('patterns.face_model serves only network.static = "memory"')
        return self


FULL = LipReaderSettings(
    network=LipReaderSizes(classes=64, width=256, heads=4, layers=12, feed_forward=2048),
    training=Training(epochs=75, batch_frames=1800, longest_seconds=24, short_epochs=25, average=3),
)
TINY = LipReaderSettings(
    network=LipReaderSizes(
        classes=64,
        width=48,
        heads=2,
        layers=2,
        feed_forward=96,
        dropout=0,
        lip_channels=(8, 32),
        lip_blocks=1,
        lip_shrink=8,
        kernel=7,
        decoder_layers=1,
        prototypes=2,
        static_width=16,
        dynamic_width=16,
        pattern_channels=(8, 16),
    ),
    training=Training(epochs=150, batch_frames=150, learning_rate=8e-3, average=3, in_memory=True),
    augment=False,
    patterns=Patterns(
        frames=25,
        training=Training(epochs=60, batch_size=4, batch_frames=0, learning_rate=1e-2, in_memory=True),
    ),
)
