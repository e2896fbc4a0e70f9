"""Calls the model's methods with the inputs that they name, and makes sense of what they return."""

from __future__ import annotations

import inspect
import random
import sys
from contextlib import nullcontext
from typing import Any, ContextManager, Mapping, Sequence

import numpy as np

from .faults import Fault

SEED = 0


def loaded_torch() -> Any:
    """None unless the bundle has imported it: the import takes seconds, and a runtime may lack it."""
    return sys.modules.get("torch")


def without_gradients() -> ContextManager[Any]:
    return loaded_torch().no_grad() if loaded_torch() else nullcontext()


def reseed() -> None:
    """So that no utterance's random numbers depend on those before it."""
    random.seed(SEED)
    np.random.seed(SEED)
    if loaded_torch():
        loaded_torch().manual_seed(SEED)


def has_method(model: Any, name: str) -> bool:
    return callable(getattr(model, name, None))


def inputs_named(model: Any, method: str, offered: Sequence[str]) -> list[str]:
    if not has_method(model, method):
        raise Fault("no_method", method=method, type=type(model).__name__)
    parameters = inspect.signature(getattr(model, method)).parameters.values()
    for parameter in parameters:
        is_optional = parameter.default is not parameter.empty or parameter.kind in (
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        )
        if not is_optional and parameter.name not in offered:
            raise Fault("input_not_offered", method=method, name=parameter.name, offered=", ".join(offered))
    named = [parameter.name for parameter in parameters if parameter.name in offered]
    takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters)
    return named or (list(offered) if takes_any else [])


def call(model: Any, method: str, inputs: Mapping[str, Any]) -> Any:
    """Each call gets copies, since models scale their inputs in place."""
    names = inputs_named(model, method, list(inputs))
    return getattr(model, method)(**{name: inputs[name].copy() for name in names})


def as_text(output: Any, method: str) -> str:
    if isinstance(output, (list, tuple)) and len(output) == 1:
        output = output[0]
    if not isinstance(output, str):
        raise Fault("not_text", method=method, type=type(output).__name__)
    return str(output)


def as_samples(output: Any, method: str) -> Any:
    kind = type(output).__name__
    if loaded_torch() and isinstance(output, loaded_torch().Tensor) and output.is_floating_point():
        output = output.detach().cpu().float().numpy()
    if not isinstance(output, np.ndarray) or output.dtype.kind != "f":
        raise Fault("not_samples", method=method, type=f"{kind} {getattr(output, 'dtype', '')}")
    if output.size > max(output.shape, default=0):
        raise Fault("not_mono", method=method, shape=list(output.shape))
    with np.errstate(over="ignore"):
        return output.reshape(-1).astype(np.float32)
