"""Reads a weights file, and refuses one that does not fit its network."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

DIFFERENCES_SHOWN = 5
BATCH_COUNTER = "num_batches_tracked"

Weights = Mapping[str, Tensor]


class WrongWeights(ValueError):
    pass


def load_weights(network: nn.Module, path: Path, as_part: bool = False) -> None:
    """The network is left as it was if they are refused. `as_part`: they may be a larger network's."""
    given = _part_for(network, read_weights(path)) if as_part else read_weights(path)
    # Files from before PyTorch 0.4.1 lack batch normalisation's counters, which nothing depends on.
    counters = {name: tensor for name, tensor in network.state_dict().items() if name.endswith(BATCH_COUNTER)}
    weights = {**counters, **given}
    if differences := list_differences(network.state_dict(), weights):
        shown = "; ".join(differences[:DIFFERENCES_SHOWN])
        raise WrongWeights(
            f"{path.name} does not fit this architecture. Differences ({len(differences)}): {shown}"
            f"{'; …' if len(differences) > DIFFERENCES_SHOWN else '.'} "
            "Give weights of the same model, size and network settings."
        )
    if broken := next((name for name, tensor in weights.items() if not tensor.isfinite().all()), None):
        raise WrongWeights(f"{path.name} holds NaN or infinite values, first in {broken}. Train it again.")
    network.load_state_dict(weights)


def _part_for(network: nn.Module, weights: Weights) -> Weights:
    """Those under the first module that has the network's first weight, or else all."""
    first = next(iter(network.state_dict()))
    prefix = next((name.removesuffix(first) for name in weights if f".{name}".endswith(f".{first}")), "")
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def read_weights(path: Path) -> Weights:
    if not path.is_file():
        raise WrongWeights(f"There is no weights file {path}.")
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # Damage surfaces as whatever the unpickler trips over.
        weights = None
    if not isinstance(weights, Mapping) or not all(map(_is_plain, weights, weights.values())):
        raise WrongWeights(
            f"{path.name} is damaged, or holds more than named tensors. "
            "Save it with torch.save(network.state_dict(), path)."
        )
    return weights


def _is_plain(name: object, tensor: object) -> bool:
    if not isinstance(name, str) or not isinstance(tensor, Tensor):
        return False
    return tensor.layout == torch.strided and not tensor.is_meta and not tensor.is_quantized


def list_differences(wanted: Weights, given: Weights) -> list[str]:
    """Missing and unexpected names take turns, so that a renaming shows among the first few."""
    resized = [
        f"{name} is {list(given[name].shape)} and should be {list(tensor.shape)}"
        for name, tensor in wanted.items()
        if name in given and given[name].shape != tensor.shape
    ]
    missing = [f"{name} {list(wanted[name].shape)} is missing" for name in wanted if name not in given]
    unexpected = [f"{name} {list(given[name].shape)} is unexpected" for name in given if name not in wanted]
    ranked = [pair for kind in (resized, missing, unexpected) for pair in enumerate(kind)]
    return [difference for _, difference in sorted(ranked, key=lambda pair: pair[0])]
