"""A memory bank: the centres that K-means finds among the training speakers' patterns."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

from baselines.lip_reader.settings import LipReaderSettings
from baselines.training.clips import Clip
from evaluator.datasets.speakers.faces import Crop, FaceModel, read_faces
from evaluator.datasets.tracking import tracked
from evaluator.messages import Refusal
from evaluator.progress import Progress

FACES_A_CLIP = 5

PatternOf = Callable[[Clip], Tensor]


def make_bank(
    speakers: Mapping[str, Sequence[Clip]],
    pattern_of: PatternOf,
    settings: LipReaderSettings,
    progress: Progress,
) -> Tensor:
    """A speaker counts once, however many clips there are."""
    patterns = []
    for clips in tracked(progress, speakers.values(), len(speakers), "Finding speakers' patterns"):
        chosen = np.linspace(0, len(clips) - 1, min(len(clips), settings.patterns.clips_per_speaker))
        patterns.append(torch.stack([pattern_of(clips[round(index)]) for index in chosen]).mean(0))
    clustering = KMeans(settings.network.prototypes, n_init=3, random_state=settings.training.seed)
    return torch.from_numpy(clustering.fit(torch.stack(patterns).numpy()).cluster_centers_)


def by_face_model(settings: LipReaderSettings) -> PatternOf:
    model = FaceModel(Path(settings.patterns.face_model))

    def pattern_of(clip: Clip) -> Tensor:
        faces, _ = read_faces(clip.path("face"), Crop(settings.face_side), FACES_A_CLIP, model.side)
        if len(pattern := torch.from_numpy(model.embed(faces))) != settings.network.static_width:
            template = "The face model gives %(width)s numbers. Add: --set network.static_width=%(width)s"
            raise Refusal("other_width", template, width=str(len(pattern)))
        return nn.functional.normalize(pattern, dim=0)

    return pattern_of
