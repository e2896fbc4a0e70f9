"""Measures a bundle's size, cost, latency, memory and look-ahead, on 2 s of seeded noise."""

import platform
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

from evaluator.checkpoints import lookahead
from evaluator.checkpoints.failures import BundleFailure
from evaluator.checkpoints.inputs import RATE, Inputs
from evaluator.checkpoints.launching import Launcher
from evaluator.checkpoints.model import Model
from evaluator.checkpoints.profile import COUNTS, Profile
from evaluator.limits import MEGABYTE
from evaluator.messages import gettext_noop
from evaluator.readers.video import FRAME_RATE, MOUTH_SIZE

SECONDS = 2
MOST_MINUTES = 30
WARM_UPS, TIMED_RUNS = 5, 50
# What the pipes and two wake-ups may add to the runner's own figure before it is doubted.
ROUND_TRIP_MS, ROUND_TRIP_SHARE = 5, 0.1


def measure_profile(
    launcher: Launcher, speaker: str | None = None, advance: Callable[[int], object] = int
) -> Profile:
    """Of the model as it is, with no adaptation."""
    launcher = replace(launcher, task="transcribe") if launcher.task == "adapt" else launcher
    settings, give_up = launcher.bundle.settings, perf_counter() + 60 * MOST_MINUTES

    def check() -> None:
        advance(0)
        if perf_counter() > give_up:
            template = gettext_noop("The profile took more than the limit of %(minutes)s minutes.")
            raise BundleFailure("too_slow", template, minutes=MOST_MINUTES)

    profile = Profile(window_seconds=settings.window_seconds, overlap_seconds=settings.overlap_seconds)
    with launcher.start(speaker, one_core=True) as model:
        model.check = check
        profile.latency_ms["cpu"], _ = _latency(model)
        profile.hardware["cpu"] = _processor()
        profile.peak_memory_mb["cpu"] = round(model.process.peak_bytes() / MEGABYTE)
        for name, (modality, _) in lookahead.MODALITIES.items() if model.extracts else ():
            if name in model.inputs:
                found = lookahead.measure(model.extract, _noise(0), _noise(1, loudness=3), name)
                profile.lookahead_ms[modality] = found.milliseconds
                profile.unbounded_lookahead += [modality] * found.is_unbounded
        for key, count in model.report("count", _noise(0)).items():
            if key in COUNTS and not isinstance(count, str):
                setattr(profile, key, int(count))
    if launcher.uses_gpu:
        with launcher.start(speaker) as model:
            model.check = check
            if model.device == "cuda":
                profile.latency_ms["gpu"], said = _latency(model)
                profile.hardware["gpu"] = str(said.get("gpu", "GPU"))
                if not isinstance(peak := said.get("gpu_bytes", ""), str):
                    profile.peak_memory_mb["gpu"] = round(peak / MEGABYTE)
    return profile


def _noise(seed: int, loudness: float = 1) -> Inputs:
    random = np.random.default_rng(seed)
    sound = (random.uniform(-0.1, 0.1, SECONDS * RATE) * loudness).astype(np.float32)
    darkest = int(40 * (loudness - 1))
    video = random.integers(darkest, darkest + 176, (SECONDS * FRAME_RATE, MOUTH_SIZE, MOUTH_SIZE), np.uint8)
    return {"audio": sound, "mixture": sound, "video": video}


def _latency(model: Model) -> tuple[float, dict[str, float | str]]:
    """Each run has another input, so that a cache gains nothing."""
    inside, outside = [], []
    for seed in range(WARM_UPS + TIMED_RUNS):
        inputs, started = _noise(seed), perf_counter()
        said = model.report("time", inputs)
        outside.append(1000 * (perf_counter() - started))
        inside.append(0 if isinstance(claimed := said.get("milliseconds", ""), str) else claimed)
    own, seen = median(inside[WARM_UPS:]), median(outside[WARM_UPS:])
    is_credible = own <= seen <= own * (1 + ROUND_TRIP_SHARE) + ROUND_TRIP_MS
    return round(own if is_credible else seen, 3), said


def _processor() -> str:
    with suppress(OSError):
        if named := re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return " ".join(named[1].split())
    return platform.machine()
