"""Reads a clip's mouth or its face, both as grey [frames, 96, 96]."""

import numpy as np

from baselines.lip_reader.settings import Region
from baselines.training.clips import Arrays, Clip
from evaluator.datasets.speakers.faces import Crop, read_faces, read_seconds
from evaluator.readers.video import FRAME_RATE, MOUTH_SIZE

FIELDS = {"mouth": "video", "face": "face"}


def read_region(clip: Clip, region: Region, face_side: float) -> Arrays:
    if region == "mouth":
        return clip.read("video")
    frames = max(1, round(read_seconds(path := clip.path("face")) * FRAME_RATE))
    faces, _ = read_faces(path, Crop(face_side), frames, MOUTH_SIZE)
    return {"video": np.stack([np.asarray(face.convert("L")) for face in faces])}
