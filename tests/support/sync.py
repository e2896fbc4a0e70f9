"""Test sets with planted faults of sync, and SyncNet weights that nobody trained."""

import shutil

import numpy as np
import soundfile
import torch

from evaluator.sync.network import SHAPES, SyncNet
from tests.support.data import read_manifest, write_manifest
from tests.support.grid import grid_set

SAMPLES_A_FRAME = 640


def faces_and_sound(folder, count=11):
    """GRID without mouth crops, so that SyncNet cuts the faces itself."""
    rows = read_manifest(grid_set(folder, count))
    return write_manifest(folder, [{key: row[key] for key in row if key != "video"} for row in rows])


def planted_set(folder, source, faces, shifts):
    """Each face with its own sound early by each shift, as `FACE/SHIFT`, and every other, as `FACE/OTHER`."""
    sounds = {row["id"]: row["audio"] for row in read_manifest(shutil.copytree(source, folder))}
    rows = []
    for face in faces:
        samples, rate = soundfile.read(folder / sounds[face])
        early = {str(shift): f"{face}{shift:+}.wav" for shift in shifts}
        for shift, name in early.items():
            soundfile.write(folder / name, np.roll(samples, -SAMPLES_A_FRAME * int(shift)), rate, "FLOAT")
        paired = early | {other: name for other, name in sounds.items() if other != face}
        rows += [
            {"id": f"{face}/{key}", "face": f"{face}.mpg", "audio": name} for key, name in paired.items()
        ]
    return write_manifest(folder, rows)


def random_weights(path, shape="tiny", seed=0):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.save(SyncNet(SHAPES[shape]).state_dict(), path)
    return path


def noise_set(folder, frames=(30,), field="video", side=96):
    """Clips of random pictures, each with random sound as its mixture. The ids are u0, u1 and so on."""
    folder.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(0), []
    for n, count in enumerate(frames):
        np.save(folder / f"u{n}.npy", random.integers(0, 256, (count, side, side), np.uint8))
        soundfile.write(folder / f"u{n}.wav", random.uniform(-0.1, 0.1, SAMPLES_A_FRAME * count), 16_000)
        rows.append({"id": f"u{n}", field: f"u{n}.npy", "mixture": f"u{n}.wav"})
    return write_manifest(folder, rows)
