"""A training scene: the mixture, the target with its video, and each near speaker alone."""

import numpy as np
from numpy.typing import NDArray

from baselines.training.clips import Arrays, Clip
from evaluator.checkpoints.inputs import RATE, SAMPLES_A_FRAME
from evaluator.messages import Refusal, quote
from evaluator.metrics.snr import is_silent

MOST_MISMATCH_SECONDS = 0.2
WITHOUT_NEAR_SPEAKERS = "To train without the speaker contrastive loss, use --set contrast.weight=0."


def read_scene(clip: Clip, with_near_speakers: bool) -> Arrays:
    """`near` is [speakers, samples]."""
    arrays = clip.read("mixture", "target", "video")
    length, seconds = len(arrays["mixture"]), len(arrays["video"]) * SAMPLES_A_FRAME / RATE
    near = {path: _sound(clip, path) for path in (_near_paths(clip) if with_near_speakers else [])}
    for path, sound in ({clip.row[name]: arrays[name] for name in ("mixture", "target")} | near).items():
        if len(sound) != length:
            raise _fault(clip, f"{quote(path)} has {len(sound)} samples, and the mixture {length}.")
        if not np.isfinite(sound).all():
            raise _fault(clip, f"{quote(path)} holds NaN or infinite samples.")
    if is_silent(arrays["target"]):
        raise _fault(clip, "its target is silent.")
    if abs(seconds - length / RATE) > MOST_MISMATCH_SECONDS:
        raise _fault(clip, f"its video lasts {seconds:.2f} s, and its mixture {length / RATE:.2f} s.")
    return arrays | {"near": np.array(list(near.values()), np.float32).reshape(len(near), length)}


def cropped(scene: Arrays, frames: int, random: np.random.Generator) -> Arrays:
    """A stretch of so many video frames, with its sound. A shorter scene stays whole."""
    whole_frames = min(len(scene["video"]), len(scene["mixture"]) // SAMPLES_A_FRAME)
    start = random.integers(max(whole_frames - frames, 0) + 1)
    samples = slice(start * SAMPLES_A_FRAME, (start + frames) * SAMPLES_A_FRAME)
    sounds = {name: scene[name][..., samples] for name in ("mixture", "target", "near")}
    return sounds | {"video": scene["video"][start : start + frames]}


def _near_paths(clip: Clip) -> list[str]:
    """Where `avboard dataset simulate` keeps them."""
    if not str(count := clip.row.get("near_speakers")).isdecimal():
        raise _fault(clip, f'"near_speakers" is missing, or not a count. {WITHOUT_NEAR_SPEAKERS}')
    paths = []
    for number in range(1, int(str(count)) + 1):
        paths.append(f"near/{clip.row['id']}-{number}.flac")
        if not (clip.source.folder / paths[-1]).is_file():
            raise _fault(clip, f"{quote(paths[-1])} is missing. {WITHOUT_NEAR_SPEAKERS}")
    return paths


def _sound(clip: Clip, path: str) -> NDArray[np.float32]:
    return Clip(clip.row | {"near": path}, clip.source).read("near")["near"]


def _fault(clip: Clip, fault: str) -> Refusal:
    return Refusal("bad_scene", "In the scene %(id)s, %(fault)s", id=quote(clip.row["id"]), fault=fault)
