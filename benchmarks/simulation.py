"""How true simulated scenes are to their ranges, and their speed beside plain pyroomacoustics."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyroomacoustics
from numpy.typing import NDArray

from benchmarks.measuring import Row, ratio, show
from evaluator.datasets.faults import Faults
from evaluator.datasets.simulation.casting import Cast, Scene, Seed
from evaluator.datasets.simulation.mixing import Mix, Part, mix, reverberate
from evaluator.datasets.simulation.responses import impulse_responses, shoebox
from evaluator.datasets.simulation.saving import save_scene
from evaluator.datasets.simulation.scenarios import Room
from evaluator.datasets.simulation.sources import read_sources
from evaluator.readers.sound import Signal
from tests.support.data import SHARED

RATE = 16000
METRES_A_SAMPLE = 343 / RATE
HALF_FILTER = 40
SCENES = 200
SCENES_AGAINST_PEER = {"small_meeting": 5, "medium_indoor": 6, "large_public": 2}
# The paper's ranges, written out again so that the simulator's own table is checked.
NEAR = {"small_meeting": (0.5, 1.5), "medium_indoor": (1, 2.5), "large_public": (1, 3), "outdoor": (1, 4)}
FAR = {"medium_indoor": (3, 15), "large_public": (5, 20), "outdoor": (5, 25)}


def shared_cast(seed: int = 0) -> Cast:
    sources = read_sources(
        SHARED / "data/librispeech-audio",
        SHARED / "data/noise",
        None,
        lambda _, work, total: map(work, range(total)),
        Faults(),
    )
    return Cast(sources, Seed(seed))


def heard_distance(response: NDArray[np.float32]) -> float:
    """From the time of the first peak, to within a sample."""
    first_pulse = response[: np.flatnonzero(response)[0] + HALF_FILTER + 2]
    return (int(abs(first_pulse).argmax()) - HALF_FILTER) * METRES_A_SAMPLE


def t30_error(response: NDArray[np.float32], rt60: float) -> float:
    t30 = pyroomacoustics.experimental.measure_rt60(response.astype(float), RATE, decay_db=30)
    return float(100 * (t30 / rt60 - 1))


def _below_target(mixed: Mix, part: Part) -> float:
    energy = (part.heard[0].astype(float) ** 2).sum()
    return float(10 * np.log10(np.mean(mixed.target.heard[0].astype(float) ** 2) * part.length / energy))


def accuracy(cast: Cast | None = None, scenes: int = SCENES) -> Iterator[Row]:
    cast = cast or shared_cast()
    found: dict[tuple[str, float, float, float], list[float]] = defaultdict(list)
    for scene in cast.scenes(scenes, list(NEAR)):
        mixed, name = mix(scene, cast), scene.scenario
        errors = [t30_error(channel, mixed.room.rt60) for each in mixed.responses for channel in each]
        found[f"{name}: T30 off the drawn RT60, %", -10, 10, 0] += errors
        distances = [heard_distance(response[0]) for response in mixed.responses]
        near = 1 + len(mixed.near)
        found[f"{name}: target and near speakers, m", *NEAR[name], METRES_A_SAMPLE] += distances[:near]
        found["Near SIR, dB", -5, 5, 0.001] += [_below_target(mixed, part) for part in mixed.near]
        if mixed.far:
            far = distances[near : near + len(mixed.room.far)]
            found[f"{name}: far speakers, m", *FAR[name], METRES_A_SAMPLE] += far
            found["Far SIR, dB", 20, 35, 0.001].append(_below_target(mixed, mixed.far))
    for (work, low, high, resolution), values in sorted(found.items()):
        is_met = low - resolution <= min(values) and max(values) <= high + resolution
        measured = f"{min(values):.2f} to {max(values):.2f} ({len(values):,} values)"
        yield Row(work, measured, f"{low} to {high}", is_met)


def speed() -> Iterator[Row]:
    """In CPU time. The peer only makes responses and convolves: it reads, mixes and saves nothing."""
    cast = shared_cast()
    scenes = cast.scenes(40, list(NEAR))
    with TemporaryDirectory() as folder:
        # The first pass fills the tables that a run computes once for each size of FFT.
        for turn in ("first", "timed"):
            whole = {scene.id: _time_whole(scene, cast, Path(folder, turn)) for scene in scenes}
    means = []
    for name, count in SCENES_AGAINST_PEER.items():
        times = []
        for scene in [scene for scene in scenes if scene.scenario == name][:count]:
            room, signal = mix(scene, cast).room, scene.target.sound.read()
            times.append((whole[scene.id], _time_ours(room, signal), _time_peer(room, signal)))
        means.append(mean := np.mean(times, axis=0))
        each = [peer / ours for _, ours, peer in times]
        work = f"{name}, responses and convolutions, {count} scenes ({min(each):.0f} to {max(each):.0f}×)"
        yield ratio(work, mean[1], mean[2], 20)
        yield ratio(f"{name}, with our reading, mixing and saving too", mean[0], mean[2], 20)
    ours, _, peer = np.mean(means, axis=0)
    yield ratio("The three indoor kinds in equal shares, with those too", ours, peer, 20)
    seconds = sum(scene.target.sound.length for scene in scenes) / RATE / len(scenes)
    yield Row(f"A scene of any kind, {seconds:.1f} s long on average", show(sum(whole.values()) / len(whole)))


def _time_whole(scene: Scene, cast: Cast, folder: Path) -> float:
    started = time.process_time()
    save_scene(folder, scene, mix(scene, cast), cast)
    return time.process_time() - started


def _time_ours(room: Room, signal: Signal) -> float:
    started = time.process_time()
    for response in impulse_responses(room, np.random.default_rng(0)):
        reverberate([signal], [response])
    return time.process_time() - started


def _time_peer(room: Room, signal: Signal) -> float:
    started = time.process_time()
    absorption, order = pyroomacoustics.inverse_sabine(room.rt60, room.size)
    # One source at a time, since a large room's images for all of them take 8 GB.
    for source in room.sources:
        box = shoebox(replace(room, target=source, near=[], far=[], events=[]), absorption, order)
        box.sources[0].add_signal(signal)
        box.simulate()
    return time.process_time() - started
