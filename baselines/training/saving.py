"""Saves hours of work so that neither a full disk nor a power cut leaves a part under the whole's name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from baselines.blocks.weights import Weights
from evaluator.messages import Refusal


@contextmanager
def durably(target: Path) -> Iterator[Path]:
    """Gives the path of a file or folder to write, which takes the target's name once it is on the disk."""
    try:
        yield (partial := target.with_name("partial"))
        for path in (*partial.glob("*"), partial):
            _flush(path)
        partial.replace(target)
        _flush(target.parent)
    except (OSError, RuntimeError):  # Torch reports a failed write as the second, and without its cause.
        template = "Cannot write %(path)s. If the disk is full, make room, and repeat the command to resume."
        raise Refusal("unwritable", template, path=str(target)) from None


def save_weights(weights: Weights, target: Path) -> None:
    with durably(target) as partial:
        torch.save(weights, partial)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
