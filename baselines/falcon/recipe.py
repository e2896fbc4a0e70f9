"""How Falcon is trained and packed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from baselines.blocks.padding import within_lengths
from baselines.falcon.contrast import contrastive_loss
from baselines.falcon.network import Falcon
from baselines.falcon.scenes import cropped, read_scene
from baselines.falcon.sizes import Sizes
from baselines.training.clips import Arrays, Clip
from baselines.training.recipe import Batch, Preparation, Recipe
from baselines.training.settings import Settings, Training
from baselines.weight_files import load_or_refuse, weights_file
from evaluator.checkpoints.bundle_settings import NotNegative
from evaluator.datasets.tracking import tracked
from evaluator.messages import Refusal
from evaluator.readers.toml import Table
from evaluator.readers.video import FRAME_RATE

RANDOM = "random"
CALIBRATION_CLIPS = 200
# In parts of the mixture's energy: a near speaker under the first is absent, and the second bounds the SNR.
AUDIBLE, SNR_FLOOR = 1e-3, 1e-5


class Contrast(Table):
    weight: NotNegative = 1
    margin: Annotated[float, Field(ge=-1, le=1)] = 0.5
    # The inverse temperature rises from 0 to 1 over so many epochs.
    annealing_epochs: NotNegative = 1000

    def sharpness(self, epoch: float) -> float:
        return epoch / self.annealing_epochs if epoch < self.annealing_epochs else 1


class FalconSettings(Settings):
    network: Sizes = Sizes()
    # A run or a weights file that holds a lip encoder, or "random".
    lip_weights: str = ""
    segment_seconds: Annotated[float, Field(ge=0.2, le=60)] = 2
    contrast: Contrast = Contrast()


FULL = FalconSettings(
    training=Training(
        epochs=1000,
        batch_size=4,
        batch_frames=0,
        weight_decay=0.01,
        schedule="plateau",
        plateau_epochs=15,
        patience=30,
        keep="best",
    )
)
TINY = FalconSettings(
    network=Sizes(
        hop=320,
        channels=24,
        separator_channels=16,
        kernel=3,
        frequency_units=(8, 16, 16, 16),
        time_units=(16, 32, 32, 32),
        heads=1,
        key_channels=2,
        lip_channels=(8, 32),
        lip_blocks=1,
        lip_shrink=8,
        lip_units=16,
        speaker_width=16,
    ),
    lip_weights=RANDOM,
    contrast=Contrast(annealing_epochs=80),
    training=Training(epochs=80, batch_size=1, batch_frames=0, learning_rate=7e-3, in_memory=True),
)


class FalconRecipe(Recipe[FalconSettings, Falcon]):
    summary = "Falcon, a causal extractor of the speaker whose lips it sees"
    protocols = ("realssa-sim", "realssa-real")
    network_class = Falcon
    sizes = {"full": FULL, "tiny": TINY}

    def fields(self) -> Sequence[str]:
        return "mixture", "target", "video"

    def read(self, clip: Clip) -> Arrays:
        return read_scene(clip, with_near_speakers=self.settings.contrast.weight > 0)

    def augment(self, arrays: Arrays, random: np.random.Generator) -> Arrays:
        return cropped(arrays, round(self.settings.segment_seconds * FRAME_RATE), random)

    def initialise(self, network: Falcon, is_pretrained: bool) -> None:
        if path := self._lip_weights():
            load_or_refuse(network.lips, weights_file(path), as_part=True)
        elif not is_pretrained and not self.settings.lip_weights:
            template = (
                "Falcon's lip encoder is frozen, and so needs trained weights. Name a lip reader's run or "
                "weights file with --set lip_weights=PATH. To try it without, use --set lip_weights=random."
            )
            raise Refusal("no_lip_weights", template)

    @torch.no_grad()
    def prepare(self, network: Falcon, preparation: Preparation) -> None:
        if preparation.is_pretrained and not self._lip_weights():
            return
        clips = preparation.clips[:: -(-len(preparation.clips) // CALIBRATION_CLIPS)]
        videos = (torch.tensor(clip.read("video")["video"][None]) for clip in clips)
        features = (network.lips(video)[0] for video in videos)
        network.cue.calibrate(
            torch.cat(list(tracked(preparation.progress, features, len(clips), "Measuring lip features")))
        )

    def loss(self, network: Falcon, batch: Batch, epoch: float) -> Tensor:
        output, masked = network(batch["mixture"], batch["video"], batch["video_lengths"])
        error = (output - batch["target"]) * within_lengths(output, batch["mixture_lengths"])
        floor = SNR_FLOOR * _energy(batch["mixture"]) + 1e-10
        losses = 10 * torch.log10((_energy(error) + floor) / (_energy(batch["target"]) + floor))
        if weight := self.settings.contrast.weight:
            losses = losses + weight * self._contrast(network, batch, masked, epoch)
        return losses.mean()

    def bundle_settings(self) -> dict[str, Any]:
        # Attention's memory grows with the square of the length.
        return {"frozen": ["lips"], "window_seconds": 10, "overlap_seconds": 1}

    def _lip_weights(self) -> Path | None:
        given = self.settings.lip_weights
        return None if given in ("", RANDOM) else Path(given).expanduser()

    def _contrast(self, network: Falcon, batch: Batch, masked: Tensor, epoch: float) -> Tensor:
        frames = batch["mixture_lengths"] // network.audio.hop + 1
        with torch.no_grad():
            sources = batch["target"], *batch["near"].unbind(1)
            clean = torch.stack([network.speaker(network.audio.encode(each), frames) for each in sources], 1)
        is_present = _energy(batch["near"]) > AUDIBLE * _energy(batch["mixture"])[:, None]
        contrast, query = self.settings.contrast, network.speaker(masked, frames)
        return contrastive_loss(
            query, clean[:, 0], clean[:, 1:], is_present, contrast.margin, contrast.sharpness(epoch)
        )


def _energy(samples: Tensor) -> Tensor:
    return samples.square().sum(-1)
