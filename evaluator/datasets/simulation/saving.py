"""A scene's files, and its line of the manifest."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from evaluator.datasets.simulation.casting import Cast, Scene
from evaluator.datasets.simulation.mixing import Mix
from evaluator.datasets.simulation.records import record_path, write_record
from evaluator.datasets.simulation.scenarios import RATE
from evaluator.datasets.writing import write_sound, write_whole
from evaluator.readers.video import write_without_sound
from evaluator.testset import Utterance

MIXTURE_RMS = 10 ** (-26 / 20)
HIGHEST_PEAK = 0.9
CARRIED_FIELDS = ("speaker", "text", "language", "split")


def save_scene(folder: Path, scene: Scene, mixed: Mix, cast: Cast) -> None:
    """The record comes last, and marks the scene as done."""
    mixture = mixed.mixture
    media = {field: f"{field}/{scene.id}.flac" for field in ("mixture", "target")}
    signals = {media["mixture"]: mixture.T, media["target"]: mixed.target.heard[0]}
    signals |= {f"near/{scene.id}-{n}.flac": part.heard[0] for n, part in enumerate(mixed.near, 1)}
    peak = max(abs(signal).max() for signal in signals.values())
    gain = min(MIXTURE_RMS / np.sqrt(np.mean(mixture[0] ** 2)), HIGHEST_PEAK / peak)
    for name, signal in signals.items():
        write_sound(folder / name, signal * gain, RATE)
    for field, path in scene.target.videos.items():
        media[field] = f"{field}/{scene.id}{path.suffix.lower()}"
        write_without_sound(path, video := BytesIO())
        write_whole(folder / media[field], video.getvalue())
    if enrollment := cast.enrollments.get(scene.target.speaker):
        media["enrollment"] = f"enrollment/{cast.seed.name('enrollment', enrollment.speaker)}.flac"
        if not (path := folder / media["enrollment"]).exists():
            dry = enrollment.sound.read()
            write_sound(path, dry * min(1, HIGHEST_PEAK / abs(dry).max()), RATE)

    source = scene.target.utterance
    carried = {field: source[field] for field in CARRIED_FIELDS if field in source}
    record = {
        "manifest": {"id": scene.id, **carried, **media, "scenario": scene.scenario, **_drawn_values(mixed)},
        "room": mixed.room,
        "target": mixed.target.record(),
        "near": [part.record() for part in mixed.near],
        "far": mixed.far and mixed.far.record(),
        "noise": mixed.noise.record(),
        "events": [part.record() for part in mixed.events],
    }
    write_record(record_path(folder, scene.id), record)


def saved_utterance(folder: Path, scene: Scene) -> Utterance:
    return dict(orjson.loads(record_path(folder, scene.id).read_bytes())["manifest"])


def _drawn_values(mixed: Mix) -> dict[str, Any]:
    room = mixed.room
    return {
        "near_speakers": len(room.near),
        "overlap": round(mixed.near[0].length / mixed.target.length, 3),
        "far_speakers": len(room.far),
        "events": len(room.events),
        "rt60": room.rt60,
        **dict(zip(("room_length", "room_width", "room_height"), room.size.tolist(), strict=True)),
        "target_distance": round(room.distance(room.target), 2),
        "near_sir": min(part.below_target for part in mixed.near),
        **({"far_sir": mixed.far.below_target} if mixed.far else {}),
        "snr": mixed.noise.below_target,
    }
