"""A bundle's model, seen from outside. Replies are checked, since the bundle may have written them."""

from collections.abc import Callable, Sequence
from math import isfinite
from typing import Any

import numpy as np

from evaluator.checkpoints.bundle_settings import BundleSettings
from evaluator.checkpoints.failures import BundleFailure, garbled
from evaluator.checkpoints.inputs import RATE, Inputs, Samples
from evaluator.checkpoints.process import Reply, RunnerProcess
from evaluator.checkpoints.windows import in_windows, windows_of
from evaluator.limits import MEGABYTE, Limits
from evaluator.messages import gettext_noop, printable
from evaluator.protocols.base import Task
from evaluator.readers.audio import SLACK_SECONDS

# Extracted audio, or the transcript after each adaptation step.
Output = Samples | dict[int, str]

ADDITIVE = {"milliseconds", "macs", "total_macs"}
REPORTED_STEPS = (0, 1, 3, 5, 10)
METHODS: dict[Task | None, str] = {"transcribe": "transcribe", "adapt": "transcribe", "extract": "extract"}
# JSON writes a character beyond the basic plane as two escapes.
MOST_BYTES_A_CHARACTER = 12
# Generous, so that audio of the wrong length is named as such.
MOST_BYTES_A_SAMPLE = 32


class Model:
    def __init__(self, process: RunnerProcess, settings: BundleSettings, limits: Limits) -> None:
        self.process, self.settings, self.limits = process, settings, limits
        self.fitted = 0
        # Called before each request, and may raise to end the run.
        self.check: Callable[[], object] = tuple

    def wait_for_runner(self, seconds: int) -> None:
        self.process.exchange(None, seconds, _slow_load(seconds), MEGABYTE)

    def load(self, task: Task | None, offered: Sequence[str], speaker: str | None, may_use_gpu: bool) -> None:
        adaptation = self.settings.adaptation
        self.steps = [step for step in REPORTED_STEPS if step <= (adaptation.steps if task == "adapt" else 0)]
        request = {
            "do": "load",
            "method": METHODS.get(task),
            "offered": list(offered),
            "speaker": speaker,
            "may_use_gpu": may_use_gpu,
            "frozen": self.settings.frozen,
            "adaptation": adaptation.model_dump() if len(self.steps) > 1 else None,
        }
        seconds = self.limits.load_seconds
        reply, _ = self.process.exchange((request, {}), seconds, _slow_load(seconds), MEGABYTE)
        if not isinstance(named := reply.get("inputs"), list):
            raise garbled()
        self.inputs = [name for name in offered if name in named]
        self.extracts = METHODS.get(task, reply.get("method")) == "extract"
        self.device = "cuda" if may_use_gpu and reply.get("device") == "cuda" else "cpu"

    def infer(self, inputs: Inputs) -> Output:
        return self.extract(inputs) if self.extracts else self._transcribe(inputs)

    def extract(self, inputs: Inputs) -> Samples:
        return in_windows(
            self._extract_whole, inputs, self.settings.window_seconds, self.settings.overlap_seconds
        )

    def report(self, request: str, inputs: Inputs) -> dict[str, float | str]:
        """What the runner says of itself, with work added up over the windows."""
        first, *others = (
            self._report_whole(request, window)
            for _, window in windows_of(inputs, self.settings.window_seconds, self.settings.overlap_seconds)
        )
        for key in first.keys() & ADDITIVE:
            first[key] = sum(
                part for said in (first, *others) if not isinstance(part := said.get(key, ""), str)
            )
        return first

    def _report_whole(self, request: str, inputs: Inputs) -> dict[str, float | str]:
        """Only the plain numbers and short texts."""
        reply, _ = self._ask(request, inputs, MEGABYTE)
        return {
            key: printable(value[:80]) if isinstance(value, str) else value
            for key, value in reply.items()
            if isinstance(value, str)
            or (type(value) in (int, float) and 0 <= value < 1e18 and isfinite(value))
        }

    def _transcribe(self, inputs: Inputs) -> dict[int, str]:
        longest = self.limits.utterance_characters
        reply, _ = self._ask("infer", inputs, MEGABYTE + len(self.steps) * longest * MOST_BYTES_A_CHARACTER)
        texts: Any = reply.get("texts")
        if not isinstance(texts, dict) or not all(
            isinstance(texts.get(str(step)), str) for step in self.steps
        ):
            raise garbled()
        if any(len(texts[str(step)]) > longest for step in self.steps):
            template = gettext_noop(
                "A transcript is over the limit of %(limit)s characters. Bound the decoding."
            )
            raise BundleFailure("too_long", template, limit=longest)
        # A lone surrogate is not text, and a NUL ends it for C libraries.
        return {
            step: texts[str(step)].encode(errors="replace").decode().replace("\0", " ") for step in self.steps
        }

    def _extract_whole(self, inputs: Inputs) -> Samples:
        length = len(inputs["mixture"])
        _, arrays = self._ask("infer", inputs, MEGABYTE + length * MOST_BYTES_A_SAMPLE)
        if (samples := arrays.get("samples")) is None or (samples.ndim, samples.dtype) != (1, np.float32):
            raise garbled()
        if abs(len(samples) - length) > SLACK_SECONDS * RATE or not len(samples):
            template = gettext_noop(
                "extract() returned %(given)s samples for %(length)s. Keep the mixture's length, at 16 kHz."
            )
            raise BundleFailure("wrong_length", template, given=len(samples), length=length)
        if not np.isfinite(samples).all():
            raise BundleFailure("not_finite", gettext_noop("extract() returned NaN or infinite samples."))
        self.fitted += len(samples) != length
        # Padding with zeros would give a constant an edge, and so a score.
        mode: Any = "edge" if samples.min() == samples.max() else "constant"
        return np.asarray(np.pad(samples[:length], (0, max(0, length - len(samples))), mode), np.float32)

    def _ask(self, request: str, inputs: Inputs, most_bytes: int) -> Reply:
        self.check()
        seconds = self.limits.utterance_seconds
        template = gettext_noop("The bundle took more than the limit of %(seconds)s s for one utterance.")
        too_slow = BundleFailure("too_slow", template, seconds=seconds)
        given = {name: inputs[name] for name in self.inputs}
        return self.process.exchange(({"do": request}, given), seconds, too_slow, most_bytes)


def _slow_load(seconds: int) -> BundleFailure:
    template = gettext_noop("The bundle took more than the limit of %(seconds)s s to load.")
    return BundleFailure("too_slow", template, seconds=seconds)
