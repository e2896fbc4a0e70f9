"""Test-time adaptation of one utterance at a time, with a full reset after each."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Mapping, Sequence

from .calling import as_text, call, has_method, loaded_torch, reseed, without_gradients
from .faults import Fault
from .reuse import Reuse
from .scopes import distinct, is_compiled, named_modules, named_parameters, parameters_to_adapt
from .sgem import Sgem
from .snapshots import Snapshot

REPORTED_STEPS = (0, 1, 3, 5, 10)
SCHEDULE_STEPS = 10


class Adapter:
    def __init__(self, model: Any, settings: Mapping[str, Any], frozen: Sequence[str]) -> None:
        if not (modules := distinct(named_modules(model).values())):
            raise Fault("not_a_module", type=type(model).__name__)
        self._torch = loaded_torch()
        self._model = model
        self._scope: str = settings["scope"]
        self._steps: int = settings["steps"]
        self._sgem = Sgem.from_settings(settings)
        self._parameters = distinct(named_parameters(model).values())
        self._adapted = parameters_to_adapt(model, self._scope, settings["scopes"], frozen)
        self._snapshot = Snapshot(modules, self._adapted)
        self._reuse = Reuse(modules, self._adapted)
        self._may_hold_rnn = any(
            isinstance(module, self._torch.nn.RNNBase) or is_compiled(module) for module in modules
        )

    def adapt(self, inputs: Mapping[str, Any]) -> dict[int, str]:
        """The transcript after each reported number of steps."""
        reseed()
        try:
            with self._gradients_for_scope(), self._reuse.for_one_utterance():
                return self._trajectory(inputs)
        finally:
            self._snapshot.restore()

    def _trajectory(self, inputs: Mapping[str, Any]) -> dict[int, str]:
        optim = self._torch.optim
        optimizer = optim.AdamW(self._adapted, lr=self._sgem.learning_rate, weight_decay=0)
        schedule = optim.lr_scheduler.CosineAnnealingLR(
            optimizer, SCHEDULE_STEPS, eta_min=self._sgem.final_learning_rate
        )
        decodes = has_method(self._model, "decode")
        transcripts = {}
        for step in range(self._steps):
            if step in REPORTED_STEPS and not decodes:
                transcripts[step] = self._transcribe(inputs)
            output = call(self._model, "logits", inputs)
            logits = self._as_logits(output)
            if step in REPORTED_STEPS and decodes:
                transcripts[step] = self._decode(output)
            # An autoregressive model with an empty hypothesis has nothing to learn from.
            if len(logits):
                self._find_gradients(logits)
            optimizer.step()
            optimizer.zero_grad(set_to_none=True)
            schedule.step()
            self._reuse.next_step()
        transcripts[self._steps] = self._final_transcript(inputs, decodes)
        return transcripts

    def _final_transcript(self, inputs: Mapping[str, Any], decodes: bool) -> str:
        with without_gradients():
            if decodes:
                output = call(self._model, "logits", inputs)
                self._as_logits(output)
                return self._decode(output)
            # `transcribe` would turn the NaN that the last step left into plausible text.
            if any(parameter.isnan().any() for parameter in self._adapted):
                raise Fault("non_finite_logits")
            return self._transcribe(inputs)

    def _transcribe(self, inputs: Mapping[str, Any]) -> str:
        with without_gradients():
            return as_text(call(self._model, "transcribe", inputs), "transcribe")

    def _decode(self, output: Any) -> str:
        """Gets the shape that `logits` returned, in a copy: the loss still needs the original."""
        with without_gradients():
            return as_text(self._model.decode(output.detach().clone()), "decode")

    def _as_logits(self, output: Any) -> Any:
        if not isinstance(output, self._torch.Tensor):
            raise Fault("bad_logits", found=type(output).__name__)
        if not output.is_floating_point():
            raise Fault("bad_logits", found=output.dtype)
        sizes = [size for size in output.shape if size != 1]
        if len(sizes) == 1 and output.shape[-1] != 1:
            sizes = [1, *sizes]
        if len(sizes) != 2 or sizes[1] == 0:
            raise Fault("bad_logits", found=list(output.shape))
        if self._sgem.blank is not None and not 0 <= self._sgem.blank < sizes[1]:
            raise Fault("bad_blank", blank=self._sgem.blank, classes=sizes[1])
        if not output.isfinite().all():
            raise Fault("non_finite_logits")
        return output.reshape(sizes)

    def _find_gradients(self, logits: Any) -> None:
        if logits.requires_grad:
            self._sgem.loss(logits).backward()
        if all(parameter.grad is None for parameter in self._adapted):
            raise Fault("no_gradient", scope=self._scope)

    @contextmanager
    def _gradients_for_scope(self) -> Iterator[None]:
        cudnn = self._torch.backends.cudnn
        used_cudnn = cudnn.enabled
        before = [(parameter, parameter.requires_grad, parameter.grad) for parameter in self._parameters]
        adapted = set(map(id, self._adapted))
        try:
            for parameter in self._parameters:
                parameter.requires_grad, parameter.grad = id(parameter) in adapted, None
            # cuDNN's recurrent layers have no backward pass in eval mode. Torch's own do.
            cudnn.enabled = used_cudnn and not self._may_hold_rnn
            with self._torch.enable_grad():
                yield
        finally:
            cudnn.enabled = used_cudnn
            for parameter, required_gradient, gradient in before:
                parameter.requires_grad, parameter.grad = required_gradient, gradient
