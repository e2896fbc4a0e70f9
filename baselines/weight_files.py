"""Weights that a user names."""

from pathlib import Path

from torch import nn

from baselines.blocks.weights import WrongWeights, load_weights
from baselines.bundle_model import WEIGHTS_NAME
from evaluator.messages import Refusal, printable


def weights_file(run_or_file: Path) -> Path:
    return run_or_file / WEIGHTS_NAME if run_or_file.is_dir() else run_or_file


def load_or_refuse(network: nn.Module, path: Path, as_part: bool = False) -> None:
    try:
        load_weights(network, path, as_part)
    except WrongWeights as error:
        raise Refusal("wrong_weights", "%(reason)s", reason=printable(str(error))) from None
