"""Loads a baseline. `avboard baseline pack` copies this file into each bundle, as its model.py."""

import json
from pathlib import Path
from pkgutil import resolve_name

from torch import nn

from baselines.blocks.weights import load_weights

DESCRIPTION_NAME = "network.json"
WEIGHTS_NAME = "weights.pt"


def load(folder: Path, device: str, speaker: str | None = None) -> nn.Module:
    description = json.loads((folder / DESCRIPTION_NAME).read_text("utf-8"))
    values = {name: tuple(v) if isinstance(v, list) else v for name, v in description["settings"].items()}
    settings = resolve_name(description["settings_class"])(**values)
    network: nn.Module = resolve_name(description["network_class"])(settings)
    weights = folder / description["weights_by_speaker"].get(speaker, WEIGHTS_NAME)
    if speaker is not None and not weights.exists():
        raise LookupError(
            f"No checkpoint left out the speaker {speaker!r}. Pack a run that does, or a run with no "
            "--leave-out for all other speakers."
        )
    load_weights(network, weights)
    return network.to(device).eval()
