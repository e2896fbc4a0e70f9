"""Puts a model back as it was before an utterance."""

from __future__ import annotations

from typing import Any, Sequence

from .scopes import distinct


class Snapshot:
    """Copies only what can change: adapted parameters, buffers, and embeddings that rescale themselves."""

    def __init__(self, modules: Sequence[Any], adapted: Sequence[Any]) -> None:
        self._holders = [(module, _buffers(module), dict(vars(module))) for module in modules]
        buffers = [buffer for _, held, _ in self._holders for buffer in held.values() if buffer is not None]
        rescaled = [
            parameter
            for module in modules
            if getattr(module, "max_norm", None) is not None
            for parameter in module.parameters()
        ]
        self._copies = [
            (tensor, tensor.detach().clone()) for tensor in distinct([*adapted, *buffers, *rescaled])
        ]

    def restore(self) -> None:
        for module, buffers, attributes in self._holders:
            now = _buffers(module)
            if now.keys() != buffers.keys() or any(now[name] is not buffers[name] for name in now):
                _rebind(module, buffers, attributes)
        for tensor, copy in self._copies:
            # An expanded tensor, with a stride of 0, cannot be written to.
            if tensor.is_sparse or tensor.shape != copy.shape or 0 in tensor.stride():
                tensor.data = copy.clone()
            else:
                tensor.data.copy_(copy)


def _buffers(module: Any) -> dict[str, Any]:
    return dict(module._buffers.items())


def _rebind(module: Any, buffers: dict[str, Any], attributes: dict[str, Any]) -> None:
    """With its plain attributes: a table of positions that grew has its length in one of them."""
    vars(module).clear()
    vars(module).update(attributes)
    for name in _buffers(module).keys() - buffers.keys():
        del module._buffers[name]
    for name, buffer in buffers.items():
        module._buffers[name] = buffer
