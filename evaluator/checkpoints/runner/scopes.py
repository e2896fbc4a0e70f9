"""Finds the parameters that a scope or a list of prefixes names."""

from __future__ import annotations

from typing import Any, Collection, Iterable, Mapping, Sequence

from .calling import loaded_torch
from .faults import Fault
from .loading import modules_of

USUAL_COMPONENTS = {
    "feature": {"feature_extractor", "feature_encoder", "feature_projection", "frontend"},
    "encoder": {"encoder"},
    "decoder": {"decoder"},
}
NAMES_SHOWN = 8


def named_modules(model: Any) -> dict[str, Any]:
    """By how their parameters' names start, final dot included. A shared one is under each of its names."""
    return {
        f"{name}." if name else "": module
        for holder, part in modules_of(model).items()
        for name, module in part.named_modules(prefix=holder, remove_duplicate=False)
    }


def named_parameters(model: Any) -> dict[str, Any]:
    """A shared parameter is under each of its names."""
    return {
        start + name: parameter
        for start, module in named_modules(model).items()
        for name, parameter in module._parameters.items()
        if parameter is not None
    }


def distinct(parts: Iterable[Any]) -> list[Any]:
    return list({id(part): part for part in parts}.values())


def ids_under(model: Any, prefixes: Sequence[str]) -> set[int]:
    """The `id` of each module and parameter that has a name under one of the prefixes."""
    parts = {**named_modules(model), **named_parameters(model)}
    found: set[int] = set()
    for prefix in prefixes:
        if not (names := _matching(prefix, parts)):
            raise Fault("unknown_prefix", prefix=prefix, names=_top_level_names(model))
        found.update(id(parts[name]) for name in names)
    return found


def parameters_to_adapt(
    model: Any, scope: str, scopes: Mapping[str, Sequence[str]], frozen: Sequence[str]
) -> list[Any]:
    chosen = ids_under(model, scopes[scope]) if scope in scopes else _built_in(model, scope)
    chosen -= ids_under(model, frozen)
    parameters = [
        parameter
        for parameter in distinct(named_parameters(model).values())
        if id(parameter) in chosen and (parameter.is_floating_point() or parameter.is_complex())
    ]
    if not parameters:
        raise Fault("empty_scope", scope=scope, names=_top_level_names(model))
    return parameters


def is_compiled(module: Any) -> bool:
    """From TorchScript or torch.export: it runs a graph, and its children are never called from Python."""
    torch = loaded_torch()
    return isinstance(module, (torch.jit.ScriptModule, torch.fx.GraphModule))


def _matching(prefix: str, names: Collection[str]) -> list[str]:
    start = prefix.rstrip(".") + "."
    whole_components = [name for name in names if f"{name}.".startswith(start)]
    return whole_components or [name for name in names if name.startswith(prefix)]


def _built_in(model: Any, scope: str) -> set[int]:
    if scope == "layernorm":
        norms = filter(_is_layer_norm, named_modules(model).values())
        return {id(parameter) for norm in norms for parameter in norm.parameters()}
    components = USUAL_COMPONENTS.get(scope, set())
    return {
        id(parameter)
        for name, parameter in named_parameters(model).items()
        if scope == "all" or components.intersection(name.split("."))
    }


def _is_layer_norm(module: Any) -> bool:
    scripted_class = getattr(module, "original_name", None)
    return isinstance(module, loaded_torch().nn.LayerNorm) or scripted_class == "LayerNorm"


def _top_level_names(model: Any) -> str:
    """Goes a level down while all share one start, as those of a wrapped model do."""
    paths = [name.split(".") for name in named_parameters(model)]
    starts: list[str] = []
    for depth in range(1, max(map(len, paths), default=0) + 1):
        starts = list(dict.fromkeys(".".join(path[:depth]) for path in paths))
        if len(starts) > 1:
            break
    return ", ".join(starts[:NAMES_SHOWN]) or "none"
