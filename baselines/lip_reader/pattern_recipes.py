"""Trains the two pattern networks, by telling the training speakers apart."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from baselines.lip_reader.patterns import DynamicPattern, Pattern, StaticPattern
from baselines.lip_reader.regions import FIELDS, read_region
from baselines.lip_reader.settings import LipReaderSettings, Region
from baselines.training.clips import Arrays, Clip, random_stretch
from baselines.training.recipe import Batch, Recipe

# ArcFace's additive angle, in radians, and its scale.
MARGIN, SCALE = 0.5, 64


class ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor) -> Tensor:
        return features.view_as(features)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return -gradients[0]


class SpeakerClassifier(nn.Module):
    def __init__(self, pattern: Pattern, speakers: int) -> None:
        super().__init__()
        self.pattern = pattern
        self.of_frame = nn.Linear(pattern.width, speakers, bias=False)
        self.of_clip = nn.Linear(pattern.width, speakers)


class PatternRecipe(Recipe[LipReaderSettings, SpeakerClassifier]):
    pattern_class: ClassVar[type[StaticPattern | DynamicPattern]]

    def __init__(self, settings: LipReaderSettings, region: Region, speakers: Sequence[str]) -> None:
        super().__init__(settings.model_copy(update={"training": settings.patterns.training}))
        self.region = region
        self.numbers = {speaker: number for number, speaker in enumerate(speakers)}

    def network(self) -> SpeakerClassifier:
        return SpeakerClassifier(self.pattern_class(self.settings.network), len(self.numbers))

    def fields(self) -> Sequence[str]:
        return ["speaker", FIELDS[self.region]]

    def read(self, clip: Clip) -> Arrays:
        speaker = np.array(self.numbers[clip.row["speaker"]])
        return read_region(clip, self.region, self.settings.face_side) | {"speaker": speaker}

    def augment(self, arrays: Arrays, random: np.random.Generator) -> Arrays:
        stretch = random_stretch(self.frames(arrays), self.settings.patterns.frames, random)
        return arrays | {"video": arrays["video"][stretch]}


class StaticRecipe(PatternRecipe):
    pattern_class = StaticPattern

    def loss(self, network: SpeakerClassifier, batch: Batch, epoch: float) -> Tensor:
        """ArcFace's, on each frame."""
        features = torch.cat([*network.pattern.frame_features(batch["video"], batch["video_lengths"])])
        speakers = batch["speaker"].repeat_interleave(batch["video_lengths"])
        cosines = nn.functional.normalize(features) @ nn.functional.normalize(network.of_frame.weight).T
        angles = cosines.float().clamp(-1 + 1e-6, 1 - 1e-6).acos()
        widened = (angles + MARGIN * nn.functional.one_hot(speakers, len(self.numbers))).clamp(max=torch.pi)
        return nn.functional.cross_entropy(SCALE * widened.cos(), speakers)


class DynamicRecipe(PatternRecipe):
    pattern_class = DynamicPattern

    def loss(self, network: SpeakerClassifier, batch: Batch, epoch: float) -> Tensor:
        """A clip names its speaker, but nobody once its order is spoilt, and no single frame does."""
        clips = network.pattern.frame_features(batch["video"], batch["video_lengths"])
        spoilt = [clip.flip(0) for clip in clips] + [clip[torch.randperm(len(clip))] for clip in clips]
        logits = network.of_clip(torch.stack([network.pattern.pooled(clip) for clip in [*clips, *spoilt]]))
        natural = nn.functional.cross_entropy(logits[: len(clips)], batch["speaker"])
        against_uniform = -logits[len(clips) :].log_softmax(-1).mean()
        # At unit length, or the reversed gradient would raise this loss just by inflating the features.
        frames = ReverseGradient.apply(nn.functional.normalize(torch.cat([*clips])))  # type: ignore[no-untyped-call]
        speakers = batch["speaker"].repeat_interleave(batch["video_lengths"])
        appearance = nn.functional.cross_entropy(network.of_frame(frames), speakers)
        weights = self.settings.patterns
        loss: Tensor = (
            natural + weights.negative_weight * against_uniform + weights.reversal_weight * appearance
        )
        return loss
