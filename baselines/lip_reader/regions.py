"""Reads a clip's mouth or its face, both as grey [frames, 96, 96]."""

import numpy as np

from baselines.lip_reader.settings import Region
from baselines.training.clips import Arrays, Clip
from evaluator.datasets.speakers.faces import Crop
from evaluator.readers.video import MOUTH_SIZE, Frames, stream_frames
from evaluator.sync.inputs import square_of

FIELDS = {"mouth": "video", "face": "face"}


def read_region(clip: Clip, region: Region, face_side: float) -> Arrays:
    if region == "mouth":
        return clip.read("video")

    def face(frame: Frames) -> Frames:
        return np.asarray(square_of(frame, Crop(face_side), MOUTH_SIZE).convert("L"))

    return {"video": np.stack(list(stream_frames(clip.path("face"), face)))}
