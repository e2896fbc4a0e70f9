"""Builds the SyncNet that a file of weights belongs to."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from evaluator.messages import NAMES_SHOWN, SetupFault, gettext_noop, quote
from evaluator.sync.network import SHAPES, SyncNet

# It plays no part in inference, and files from early versions of PyTorch lack it.
BATCH_COUNTER = "num_batches_tracked"


def load_network(path: Path) -> SyncNet:
    """In evaluation mode, on the CPU. The sizes of the tensors tell which shape it has."""
    weights = _read(path)
    with torch.device("meta"):
        networks = [SyncNet(shape) for shape in SHAPES.values()]
    found = _sizes(weights)
    network = max(networks, key=lambda each: len(_sizes(each.state_dict()).items() & found.items()))
    wanted = _sizes(network.state_dict())
    if unlike := [name for name in wanted | found if found.get(name) != wanted.get(name)]:
        template = gettext_noop(
            "The weights in %(file)s fit no shape of SyncNet. Some tensors differ from the nearest, "
            "%(shape)s (%(count)s). The first, as found ≠ wanted: %(tensors)s."
        )
        tensors = "; ".join(
            f"{quote(name)} {found.get(name, '–')} ≠ {wanted.get(name, '–')}" for name in unlike[:NAMES_SHOWN]
        )
        shape = quote(network.shape.name)
        raise _fault("weights_differ", template, path, shape=shape, count=len(unlike), tensors=tensors)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        template = gettext_noop("The weights in %(file)s hold NaN or infinity. Use other weights.")
        raise _fault("weights_not_finite", template, path)
    network.load_state_dict({name: weights[name].float() for name in wanted}, assign=True)
    return network.eval().requires_grad_(False)


def _read(path: Path) -> Mapping[str, Tensor]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # Damage surfaces as whatever the unpickler trips over.
        stored = None
    if not isinstance(stored, Mapping) or not all(map(torch.is_tensor, stored.values())):
        template = gettext_noop(
            "%(file)s is damaged, or holds something other than named tensors. Save SyncNet's weights with "
            "torch.save(model.state_dict(), path)."
        )
        raise _fault("weights_unreadable", template, path)
    return {str(name): tensor for name, tensor in stored.items()}


def _sizes(weights: Mapping[str, Tensor]) -> dict[str, str]:
    return {name: str(list(each.shape)) for name, each in weights.items() if not name.endswith(BATCH_COUNTER)}


def _fault(code: str, template: str, path: Path, **values: str | int) -> SetupFault:
    return SetupFault(code, template, file=quote(path.name), **values)
