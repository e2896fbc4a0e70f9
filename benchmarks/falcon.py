"""Tiny Falcon from real clips to a board, and what the full-size one costs."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from baselines.falcon.recipe import FalconRecipe
from benchmarks.measuring import Row, seconds, show
from benchmarks.recognisers import train_tiny
from tests.support.boards import board_row, open_board
from tests.support.bundles import mixed_set
from tests.support.grid import grid_set
from tests.support.installation import installed, run_program
from tests.support.two_speakers import paired_scenes

CLIPS, LEAST_DB = 4, 5
PAPER = {"trainable_parameters": 0.5e6, "macs": 10.6e9}
LOOKAHEAD_MS, RECORDING_SECONDS = 120, 93


def learning() -> Iterator[Row]:
    with TemporaryDirectory() as scratch, installed(folder := Path(scratch)) as service:
        clips = grid_set(folder / "clips", 2 * CLIPS)
        scenes = paired_scenes(folder / "scenes", clips, slice(CLIPS))
        yield train_tiny(service, "falcon", scenes, folder / "run")
        service.run("avboard", "baseline", "pack", folder / "run", bundle := folder / "bundle")
        gains = {row["id"]: row["si_snri"] for row in _json(*_scoring(scenes, bundle))["utterances"]}
        for first, second in (id_.split("-") for id_ in gains):
            if first < second:
                both = gains[f"{first}-{second}"], gains[f"{second}-{first}"]
                measured = f"{both[0]:.1f} dB and {both[1]:.1f} dB"
                yield Row(f"{first} + {second}, with each one's video", measured, "over 0 dB", min(both) > 0)
        unseen = paired_scenes(folder / "unseen", clips, slice(CLIPS, None))
        gain = _json(*_scoring(unseen, bundle))["metrics"]["si_snri"]
        yield Row("SI-SNRi on speakers that it was not trained on", f"{gain:.1f} dB")
        service.serve()
        track = f"bundles.lookahead_ms = {LOOKAHEAD_MS}"
        token = open_board(service, "falcon", "realssa-sim", scenes, track)
        gain = board_row(service, "falcon", token, bundle)["metrics"]["si_snri"]
        yield Row("SI-SNRi on the board", f"{gain:.2f} dB", f"over {LEAST_DB} dB", gain > LEAST_DB)


def cost() -> Iterator[Row]:
    """With untrained weights, which cost the same."""
    with TemporaryDirectory() as scratch:
        weights, bundle = Path(scratch, "weights.pt"), Path(scratch, "bundle")
        torch.manual_seed(0)
        torch.save(FalconRecipe.of_size("full").network().state_dict(), weights)
        run_program("avboard", "baseline", "pack", "falcon", bundle, "--weights", weights)
        profile = _json("profile", bundle)
        for key, paper in PAPER.items():
            yield Row(key, f"{profile[key]:,}", f"{paper:,.0f} ± 20%", abs(profile[key] / paper - 1) <= 0.2)
        for key in ("parameters", "total_macs"):
            yield Row(key, f"{profile[key]:,}")
        for name, ahead in profile["lookahead_ms"].items():
            yield Row(f"Look-ahead, {name}", f"{ahead:.1f} ms", f"{LOOKAHEAD_MS} ms", ahead <= LOOKAHEAD_MS)
        recording = mixed_set(Path(scratch, "recording"), public=1, seconds=RECORDING_SECONDS)
        taken = seconds(lambda: _json(*_scoring(recording, bundle)))
        yield Row(f"A recording of {RECORDING_SECONDS} s, within the limits", show(taken))


def _scoring(test_set: Path, bundle: Path) -> list[str | Path]:
    return ["score", "realssa-sim", test_set, bundle, "--metrics", "si_snri", "--utterances"]


def _json(*arguments: str | Path) -> Any:
    return json.loads(run_program("avboard", *arguments, "--json").stdout)
