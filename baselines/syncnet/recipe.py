"""SyncNet on the shared loop. It needs no labels: only clips whose sound is in sync."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from baselines.syncnet.contrast import (
    SMALLEST_FALSE_SHIFT,
    contrastive_loss,
    disturb_cepstra,
    disturb_pictures,
)
from baselines.training.clips import Arrays, Clip, random_stretch
from baselines.training.recipe import Batch, Recipe
from baselines.training.settings import Settings, Training
from evaluator.checkpoints.bundle_settings import NotNegative, Positive
from evaluator.sync.inputs import read_pictures, read_speech, require_picture
from evaluator.sync.mfcc import COEFFICIENTS, mfcc
from evaluator.sync.network import COLUMNS_A_FRAME, SHAPES, WINDOW_FRAMES, SyncNet

FEWEST_FRAMES = WINDOW_FRAMES + SMALLEST_FALSE_SHIFT


@dataclass(frozen=True)
class ShapeChoice:
    shape: Literal["paper", "released", "tiny"] = "paper"


class SyncNetSettings(Settings):
    network: ShapeChoice = ShapeChoice()
    training: Training = Training(epochs=20, batch_size=16, batch_frames=0, weight_decay=0.01)
    margin: Positive = 10
    segment_frames: Annotated[int, Field(ge=FEWEST_FRAMES)] = 20
    picture_jitter: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    cepstral_jitter: NotNegative = 5


class SyncNetRecipe(Recipe[SyncNetSettings, SyncNet]):
    summary = "SyncNet, for `avboard dataset sync` and the sync metrics"
    network_class = SyncNet
    sizes = {
        "full": SyncNetSettings(),
        "tiny": SyncNetSettings(
            network=ShapeChoice("tiny"),
            training=Training(
                epochs=600,
                batch_size=16,
                batch_frames=0,
                learning_rate=3e-3,
                weight_decay=0.01,
                in_memory=True,
            ),
            segment_frames=30,
            picture_jitter=0.15,
            cepstral_jitter=15,
        ),
    }

    def network(self) -> SyncNet:
        return SyncNet(SHAPES[self.settings.network.shape])

    def fields(self) -> Sequence[str]:
        return ()

    def read(self, clip: Clip) -> Arrays:
        """`cepstra` is [frames, 4, 13], so that one slice cuts both."""
        shape = SHAPES[self.settings.network.shape]
        field = require_picture(shape, clip.row)
        video = np.stack(list(read_pictures(shape, field, clip.path(field))))
        columns = mfcc(read_speech(clip.source.folder, clip.row)[0]).T
        clip.require_frames(frames := min(len(video), len(columns) // COLUMNS_A_FRAME), FEWEST_FRAMES)
        cepstra = columns[: frames * COLUMNS_A_FRAME].reshape(frames, COLUMNS_A_FRAME, COEFFICIENTS)
        return {"video": video[:frames], "cepstra": cepstra}

    def augment(self, arrays: Arrays, random: np.random.Generator) -> Arrays:
        stretch = random_stretch(self.frames(arrays), self.settings.segment_frames, random)
        return {name: array[stretch] for name, array in arrays.items()}

    def loss(self, network: SyncNet, batch: Batch, epoch: float) -> Tensor:
        # The middle of each clip, as long as the shortest: batch normalisation must not see padding.
        lengths = batch["video_lengths"][:, None]
        length = min(int(lengths.min()), self.settings.segment_frames)
        rows = torch.arange(len(lengths), device=lengths.device)[:, None]
        frames = (lengths - length) // 2 + torch.arange(length, device=lengths.device)
        video, cepstra = batch["video"][rows, frames], batch["cepstra"][rows, frames].flatten(1, 2).mT
        if network.training:
            video = disturb_pictures(video, self.settings.picture_jitter)
            cepstra = disturb_cepstra(cepstra, self.settings.cepstral_jitter)
        return contrastive_loss(network.embed_lips(video), network.embed_voice(cepstra), self.settings.margin)
