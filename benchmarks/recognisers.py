"""Each tiny recogniser from real clips to a board, and what the memory prompts add to the lip reader."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from baselines.lip_reader.recipe import LipReaderRecipe
from baselines.registry import find_recipe
from benchmarks.measuring import Row
from tests.support.boards import board_row, open_board
from tests.support.grid import grid_set
from tests.support.installation import installed

MODELS = {"lip-reader": "wer", "av-bilstm": "cer", "av-conformer": "cer"}
CLIPS, MOST_ERRORS, MOST_ADDED = 8, 10, 0.5


def learning() -> Iterator[Row]:
    with TemporaryDirectory() as scratch, installed(folder := Path(scratch)) as service:
        clips = grid_set(folder / "clips", CLIPS)
        service.serve()
        for model, metric in MODELS.items():
            (protocol,), run = find_recipe(model).protocols, folder / f"{model}-run"
            yield train_tiny(service, model, clips, run)
            service.run("avboard", "baseline", "pack", run, bundle := folder / f"{model}-bundle")
            token = open_board(service, model, protocol, clips)
            yield _errors(f"{model}: the bundle", metric, board_row(service, model, token, bundle))

        # No run goes into this architecture: the characters and the banks come with the weights.
        architecture = folder / "architecture"
        service.run(
            "avboard", "baseline", "pack", "lip-reader", architecture, "--size", "tiny", "--no-weights"
        )
        track = f"bundles.architectures.tiny = {json.dumps(str(architecture))}"
        token = open_board(service, "bare", "lrs2-id", clips, track)
        row = board_row(
            service, "bare", token, folder / "lip-reader-run/weights.pt", "--architecture", "tiny"
        )
        yield _errors("lip-reader: its weights alone", "wer", row)


def train_tiny(service: Any, model: str, data: Path, run: Path) -> Row:
    before = os.times()
    service.run("avboard", "baseline", "train", model, data, run, "--size", "tiny")
    after = os.times()
    spent = after.children_user + after.children_system - before.children_user - before.children_system
    return Row(f"{model}: training", f"{spent:.0f} s of CPU")


def size() -> Iterator[Row]:
    for model in MODELS:
        yield Row(f"{model}: parameters", f"{_count(find_recipe(model).of_size('full').network()):,}")
    prompted = _count(LipReaderRecipe.of_size("full").network())
    plain = _count(LipReaderRecipe.of_size("full", ["network.static=off", "network.dynamic=off"]).network())
    added = 100 * (prompted / plain - 1)
    yield Row(
        "The memory prompts add",
        f"{prompted - plain:,}, {added:.2f}%",
        f"under {MOST_ADDED}%",
        added < MOST_ADDED,
    )


def _count(network: Any) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def _errors(work: str, metric: str, row: dict[str, Any]) -> Row:
    rate = row["metrics"][metric]
    return Row(
        f"{work}, on its board", f"{metric.upper()} {rate:.2f}%", f"under {MOST_ERRORS}%", rate < MOST_ERRORS
    )
