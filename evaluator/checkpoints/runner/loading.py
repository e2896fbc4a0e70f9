"""Imports the bundle's `model.py`, and calls its `load`."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

from .calling import has_method, loaded_torch, reseed
from .faults import Fault


def choose_device(may_use_gpu: bool) -> str:
    if not may_use_gpu:
        return "cpu"
    try:
        import torch
    except ImportError:
        return "cuda"
    return "cuda" if torch.cuda.is_available() else "cpu"


def load_model(folder: Path, device: str, speaker: str | None) -> Any:
    # Research code often has a package called model, which then keeps that name.
    name = "avboard_model" if (folder / "model").is_dir() else "model"
    specification: Any = importlib.util.spec_from_file_location(name, folder / "model.py")
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    if not has_method(module, "load"):
        raise Fault("no_load")
    # After the import, which may bring torch: a layer that no weights cover must start alike each time.
    reseed()
    model = module.load(folder, device) if speaker is None else module.load(folder, device, speaker=speaker)
    for part in modules_of(model).values():
        evaluation_mode(part)
    return model


def enter(folder: Path) -> None:
    """Its `packages` are on the path already, and stay first."""
    os.chdir(folder)
    sys.path.insert(1, str(folder))


def modules_of(model: Any) -> dict[str, Any]:
    """By the prefix of their parameters' names: the model itself, or those that a plain object holds."""
    if not (torch := loaded_torch()):
        return {}
    if isinstance(model, torch.nn.Module):
        return {"": model}
    held = getattr(model, "__dict__", {})
    return {name: part for name, part in held.items() if isinstance(part, torch.nn.Module)}


def evaluation_mode(module: Any) -> None:
    try:
        module.eval()
    except NotImplementedError:
        # A module from torch.export refuses, having been exported in its mode. Its siblings still need it.
        module.training = False
        if not isinstance(module, loaded_torch().fx.GraphModule):
            for child in module.children():
                evaluation_mode(child)
