"""A model's parameters and multiply-accumulates. A figure that would be too low is None instead."""

from __future__ import annotations

import inspect
import threading
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, Sequence

from .calling import loaded_torch
from .operators import macs_of
from .scopes import distinct, ids_under, is_compiled, named_modules, named_parameters

OTHER_ENGINES = {"ctranslate2", "jax", "keras", "onnxruntime", "openvino", "tensorflow", "tensorrt"}


def count_parameters(model: Any, frozen: Sequence[str]) -> dict[str, int | None]:
    if not _is_all_torch(model) or any(map(_hides_weights, named_modules(model).values())):
        return {"parameters": None, "trainable_parameters": None}
    parameters, frozen_ids = distinct(named_parameters(model).values()), ids_under(model, frozen)
    trainable = [each for each in parameters if each.requires_grad and id(each) not in frozen_ids]
    return {
        "parameters": sum(parameter.numel() for parameter in parameters),
        "trainable_parameters": sum(parameter.numel() for parameter in trainable),
    }


def count_macs(model: Any, run: Callable[[], object], frozen: Sequence[str]) -> dict[str, int | None]:
    unavailable: dict[str, int | None] = {"macs": None, "total_macs": None}
    if not _is_all_torch(model) or not hasattr(loaded_torch().Tensor, "untyped_storage"):  # Before torch 2.
        return unavailable
    tally = _Tally(model, frozen)
    try:
        with _unfused_kernels(), _watching(tally):
            run()
    except Exception:
        # If the model is at fault this raises again. Otherwise it only cannot be watched.
        with loaded_torch().no_grad():
            run()
        return unavailable
    if tally.missed_work or not tally.total:
        return unavailable
    return {"macs": tally.unfrozen(), "total_macs": tally.total}


class _Tally:
    """An operator is frozen if its weights are. One without, as in attention, is if its caller is."""

    def __init__(self, model: Any, frozen: Sequence[str]) -> None:
        self.total = 0
        self.missed_work = False
        self._frozen_macs = 0
        self._frozen_ids = ids_under(model, frozen)
        parameters = named_parameters(model).values()
        self._weights = {_address(each) for each in parameters}
        self._frozen_weights = {_address(each) for each in parameters if id(each) in self._frozen_ids}
        self._compiled_frozen_weights = self._frozen_weights.intersection(
            _address(parameter)
            for module in filter(is_compiled, named_modules(model).values())
            for parameter in module.parameters()
        )
        self._has_unseen_frozen_caller = self._has_unfrozen_work_without_weights = False

    def add(self, operator: Any, arguments: Sequence[Any], output: Any) -> None:
        tensors = [argument for argument in arguments if isinstance(argument, loaded_torch().Tensor)]
        weights = self._weights.intersection(map(_address, tensors))
        if weights & self._compiled_frozen_weights and not self._has_frozen_caller():
            self._has_unseen_frozen_caller = True
        macs = macs_of(operator, arguments, output)
        if macs is None:
            self.missed_work = True
        elif macs:
            self.total += macs
            if weights <= self._frozen_weights if weights else self._has_frozen_caller():
                self._frozen_macs += macs
            elif not weights:
                self._has_unfrozen_work_without_weights = True

    def unfrozen(self) -> int | None:
        """None if a graph is frozen in part, and nothing tells to which part some of its work belongs."""
        if self._has_unseen_frozen_caller and self._has_unfrozen_work_without_weights:
            return None
        return self.total - self._frozen_macs

    def _has_frozen_caller(self) -> bool:
        """Reads the stack, since hooks miss a module that is entered by another method than `forward`."""
        frame = inspect.currentframe() if self._frozen_ids else None
        while frame and id(frame.f_locals.get("self")) not in self._frozen_ids:
            frame = frame.f_back
        return frame is not None


@contextmanager
def _watching(tally: _Tally) -> Iterator[None]:
    from torch.nn.modules.module import register_module_forward_pre_hook
    from torch.utils._python_dispatch import TorchDispatchMode

    class Watcher(TorchDispatchMode):  # type: ignore[no-untyped-call]
        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            # In inference mode, a composite such as `linear` or `lstm` arrives whole.
            with self:
                output = func.decompose(*args, **(kwargs or {}))
            if output is NotImplemented:
                output = func(*args, **(kwargs or {}))
                tally.add(func, args, output)
            return output

    watched_thread = threading.get_ident()

    def notice_other_threads(module: Any, inputs: Any) -> None:
        if threading.get_ident() != watched_thread:
            tally.missed_work = True

    with register_module_forward_pre_hook(notice_other_threads), Watcher():  # type: ignore[no-untyped-call]
        yield


@contextmanager
def _unfused_kernels() -> Iterator[None]:
    """So that recurrent and transformer layers run as the matrix products that they are made of."""
    torch = loaded_torch()
    with ExitStack() as stack:
        stack.callback(setattr, torch.backends.mkldnn, "enabled", torch.backends.mkldnn.enabled)
        torch.backends.mkldnn.enabled = False
        if attention := getattr(torch.backends, "mha", None):
            stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
            attention.set_fastpath_enabled(False)
        with torch.jit.optimized_execution(False), torch.no_grad():
            yield


def _address(tensor: Any) -> int:
    """The same for a weight and its views, such as its transpose."""
    return int(tensor.untyped_storage().data_ptr()) if tensor.layout == loaded_torch().strided else id(tensor)


def _is_all_torch(model: Any) -> bool:
    modules = list(named_modules(model).values())
    held = [value for holder in (model, *modules) for value in getattr(holder, "__dict__", {}).values()]
    packages = {type(value).__module__.partition(".")[0] for value in held}
    return bool(modules) and not packages & OTHER_ENGINES


def _hides_weights(module: Any) -> bool:
    """Quantised layers pack their weights, and `torch.jit.freeze` turns them into constants."""
    if isinstance(module, loaded_torch().jit.ScriptModule):
        return not module._c.hasattr("training") or ".quantized." in module._c.qualified_name
    return ".quantized." in type(module).__module__
