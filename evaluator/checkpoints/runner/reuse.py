"""Within one utterance, skips the calls of modules whose results adaptation cannot change."""

from __future__ import annotations

import pickle
import random
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from .calling import loaded_torch
from .scopes import is_compiled

FEWEST_WEIGHTS = 100_000
MOST_CALLS_KEPT = 4
MOST_BYTES_KEPT = 256 * 2**20
PLAIN = (type(None), bool, int, float, str, bytes)


class Unreusable(Exception):
    pass


class Description:
    """Equal for values that are the same bit for bit. `places` is where they could be changed in place."""

    def __init__(self, value: Any) -> None:
        self.parts: list[Any] = []
        self.places: set[int] = set()
        self.size = 0
        self.add(value)

    def add(self, value: Any, is_attribute: bool = False) -> None:
        torch = loaded_torch()
        self.parts.append(type(value))
        if isinstance(value, PLAIN):
            self.parts.append(repr(value))
        elif isinstance(value, torch.Tensor):
            self._add_tensor(value, is_attribute)
        elif isinstance(value, (tuple, list, dict)):
            self.parts.append(len(value))
            if not isinstance(value, tuple):
                self.places.add(id(value))
            for item in value.items() if isinstance(value, dict) else value:
                self.add(item, is_attribute)
            if extras := getattr(value, "__dict__", None):
                self.add(extras, is_attribute)
        elif is_attribute and isinstance(value, (np.ndarray, np.generic)):
            self.parts += [value.shape, value.tobytes()]
            self.size += value.nbytes
        elif is_attribute:
            # Compared by identity, and held so that no other object gets its id.
            self.parts += [id(value), value]
        elif is_dataclass(value):
            self.add(vars(value))
        else:
            raise Unreusable

    def _add_tensor(self, tensor: Any, is_attribute: bool) -> None:
        torch = loaded_torch()
        if tensor.requires_grad or type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            raise Unreusable
        storage = tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()
        self.places.add(storage.data_ptr())
        if is_attribute and isinstance(tensor, torch.nn.Parameter):
            self.parts += [tensor.data_ptr(), tensor._version]
            return
        self.size += max(storage.size() * storage.element_size(), tensor.numel() * tensor.element_size())
        if self.size > MOST_BYTES_KEPT:
            raise Unreusable
        readable = tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor
        self.parts += [tensor.dtype, tensor.device, tensor.shape, tensor.stride()]
        self.parts.append(readable.cpu().numpy().tobytes())


@dataclass
class Kept:
    question: list[Any]
    answer: list[Any]
    output: Any
    size: int
    step: int
    is_confirmed: bool = False


class Reuse:
    """A module may depend on what no description shows, such as an adapted parameter in a closure.

    So a result is reused only once two different steps have computed it alike.
    """

    def __init__(self, modules: Sequence[Any], adapted: Sequence[Any]) -> None:
        changing = set(map(id, adapted))
        compiled = {id(part) for module in modules if _runs_a_graph(module) for part in module.modules()}
        self._modules = [
            module
            for module in modules
            if changing.isdisjoint(map(id, module.parameters()))
            and compiled.isdisjoint(map(id, module.modules()))
            and sum(parameter.numel() for parameter in module.parameters()) >= FEWEST_WEIGHTS
        ]
        self._kept: dict[int, list[Kept]] = {}
        self._step = 0
        self._is_recording = False

    def next_step(self) -> None:
        self._step += 1

    @contextmanager
    def for_one_utterance(self) -> Iterator[None]:
        own_forwards = [vars(module).get("forward") for module in self._modules]
        self._kept = {id(module): [] for module in self._modules}
        try:
            for module in self._modules:
                vars(module)["forward"] = self._wrapped(module, module.forward)
            yield
        finally:
            self._kept = {}
            for module, forward in zip(self._modules, own_forwards):
                vars(module).pop("forward", None)
                if forward is not None:
                    vars(module)["forward"] = forward

    def _wrapped(self, module: Any, forward: Callable[..., Any]) -> Callable[..., Any]:
        is_compiling = getattr(getattr(loaded_torch(), "compiler", None), "is_compiling", lambda: False)

        # Transformers reads the signature to choose what it passes to an encoder.
        @wraps(forward)
        def reusing(*args: Any, **kwargs: Any) -> Any:
            if is_compiling() or self._is_recording or id(module) not in self._kept:
                return forward(*args, **kwargs)
            return self._call(module, (args, kwargs), lambda: forward(*args, **kwargs))

        return reusing

    def _call(self, module: Any, arguments: Any, compute: Callable[[], Any]) -> Any:
        # Only a call that goes well puts the list back. Otherwise the module's children get their turn.
        calls = self._kept.pop(id(module), [])
        try:
            question = _question(module, arguments)
        except Exception:  # Torch refuses to show sparse, nested or quantised tensors in many ways.
            return compute()
        known = next((kept for kept in calls if kept.question == question.parts), None)
        if known and known.is_confirmed:
            self._kept[id(module)] = calls
            return deepcopy(known.output)
        if not known and len(calls) == MOST_CALLS_KEPT:
            return compute()

        random_state = _random_state()
        self._is_recording = True
        try:
            output = compute()
        finally:
            self._is_recording = False
        try:
            answer = Description(output)
            if (
                _random_state() != random_state
                or _question(module, arguments).parts != question.parts
                or answer.places & question.places
                or (known and known.answer != answer.parts)
            ):
                raise Unreusable
            if known:
                known.is_confirmed = known.step != self._step
            else:
                calls.append(self._to_keep(question, answer, output, calls))
        except Exception:
            return output
        self._kept[id(module)] = calls
        return output

    def _to_keep(self, question: Description, answer: Description, output: Any, calls: list[Kept]) -> Kept:
        size = question.size + 2 * answer.size
        if size + sum(kept.size for held in [calls, *self._kept.values()] for kept in held) > MOST_BYTES_KEPT:
            raise Unreusable
        # Unlike `clone`, this keeps strides, and which outputs share their memory.
        copy = deepcopy(output)
        if Description(copy).parts != answer.parts:
            raise Unreusable
        return Kept(question.parts, answer.parts, copy, size, self._step)


def _question(module: Any, arguments: Any) -> Description:
    """All that a call can be seen to depend on. Kernels differ with the modes, and so do their last bits."""
    torch = loaded_torch()
    question = Description(arguments)
    parts = list(module.modules())
    # The module's own hooks still run, around `forward`. Its children's would not.
    everywhere = torch.nn.modules.module
    hooks = [everywhere._global_forward_hooks, everywhere._global_forward_pre_hooks]
    if any(hooks) or any(part._forward_hooks or part._forward_pre_hooks for part in parts[1:]):
        raise Unreusable
    for part in parts:
        question.add(vars(part), is_attribute=True)
    question.parts += [torch.is_grad_enabled(), torch.is_inference_mode_enabled()]
    for device in ["cpu", "cuda"] if torch.cuda.is_initialized() else ["cpu"]:
        # Autocast has no getter that every version of torch accepts without a warning.
        one = torch.ones(1, 1, device=device)
        question.parts.append(one.mm(one).dtype)
    return question


def _random_state() -> list[Any]:
    torch = loaded_torch()
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    states = [state.numpy().tobytes() for state in [torch.get_rng_state(), *on_gpus]]
    return [*states, random.getstate(), pickle.dumps(np.random.get_state())]


def _runs_a_graph(module: Any) -> bool:
    from_dynamo = hasattr(module, "_orig_mod") or getattr(module, "_compiled_call_impl", None) is not None
    return from_dynamo or is_compiled(module)
