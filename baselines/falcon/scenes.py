"""A training scene: the mixture, the target with its video, and each near speaker alone."""

import numpy as np
from numpy.typing import NDArray

from baselines.blocks.clock import SAMPLES_A_FRAME
from baselines.training.clips import Arrays, Clip, random_stretch
from evaluator.messages import quote
from evaluator.metrics.snr import is_silent

MOST_MISMATCH_SECONDS = 0.2
WITHOUT_NEAR_SPEAKERS = "To train without the speaker contrastive loss, use --set contrast.weight=0."


def read_scene(clip: Clip, with_near_speakers: bool) -> Arrays:
    """`near` is [speakers, samples]."""
    arrays = clip.read("mixture", "target", "video")
    length = len(arrays["mixture"])
    near = {path: _sound(clip, path) for path in (_near_paths(clip) if with_near_speakers else [])}
    for path, sound in ({clip.row["target"]: arrays["target"]} | near).items():
        if len(sound) != length:
            raise clip.fault(f"{quote(path)} has {len(sound)} samples, and the mixture {length}.")
    if is_silent(arrays["target"]):
        raise clip.fault("its target is silent.")
    clip.require_in_step(arrays, "mixture", MOST_MISMATCH_SECONDS)
    return arrays | {"near": np.array(list(near.values()), np.float32).reshape(len(near), length)}


def cropped(scene: Arrays, frames: int, random: np.random.Generator) -> Arrays:
    """A stretch of so many video frames, with its sound. A shorter scene stays whole."""
    whole_frames = min(len(scene["video"]), len(scene["mixture"]) // SAMPLES_A_FRAME)
    stretch = random_stretch(whole_frames, frames, random)
    samples = slice(stretch.start * SAMPLES_A_FRAME, stretch.stop * SAMPLES_A_FRAME)
    sounds = {name: scene[name][..., samples] for name in ("mixture", "target", "near")}
    return sounds | {"video": scene["video"][stretch]}


def _near_paths(clip: Clip) -> list[str]:
    """Where `avboard dataset simulate` keeps them."""
    if not str(count := clip.row.get("near_speakers")).isdecimal():
        raise clip.fault(f'"near_speakers" is missing, or not a count. {WITHOUT_NEAR_SPEAKERS}')
    paths = []
    for number in range(1, int(str(count)) + 1):
        paths.append(f"near/{clip.row['id']}-{number}.flac")
        if not (clip.source.folder / paths[-1]).is_file():
            raise clip.fault(f"{quote(paths[-1])} is missing. {WITHOUT_NEAR_SPEAKERS}")
    return paths


def _sound(clip: Clip, path: str) -> NDArray[np.float32]:
    return Clip(clip.row | {"near": path}, clip.source).read("near")["near"]
