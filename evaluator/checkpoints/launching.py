"""Starts a bundle's model in a process of its own."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evaluator.checkpoints import sandbox
from evaluator.checkpoints.bundles import Bundle
from evaluator.checkpoints.failures import BundleFailure
from evaluator.checkpoints.log import Log
from evaluator.checkpoints.model import Model
from evaluator.checkpoints.process import RunnerProcess
from evaluator.checkpoints.runtimes import Runtime
from evaluator.limits import Limits
from evaluator.messages import Refusal, SetupFault, gettext_noop
from evaluator.protocols.base import Task

START_SECONDS = 60
PASSED_ON = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
INSIDE = {
    "HOME": "/tmp",
    "USER": "nobody",
    "PATH": "/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "TORCHDYNAMO_DISABLE": "1",  # torch.compile needs a compiler's headers, which the sandbox lacks.
    "NUMBA_CACHE_DIR": "/tmp/numba",
    # With no network, these make the libraries fail at once rather than after minutes of retries.
    "HF_HUB_OFFLINE": "1",
    "TRANSFORMERS_OFFLINE": "1",
}


@dataclass(frozen=True)
class Launcher:
    bundle: Bundle
    runtime: Runtime
    # None leaves it to the model's methods, for a profile.
    task: Task | None
    offered: Sequence[str]
    limits: Limits
    threads: int
    hidden: Sequence[Path] = ()
    is_trusted: bool = False
    may_use_gpu: bool = True
    log: Log = field(default_factory=Log)

    def __post_init__(self) -> None:
        settings = self.bundle.settings
        if settings.per_speaker and self.task not in ("adapt", None):
            template = gettext_noop(
                "A model gets no speaker label here. Take per_speaker out of bundle.toml."
            )
            raise Refusal("bad_settings", template)
        if settings.window_seconds and self.task not in ("extract", None):
            template = gettext_noop(
                "Only extraction runs in windows. Take window_seconds out of bundle.toml."
            )
            raise Refusal("bad_settings", template)

    @property
    def uses_gpu(self) -> bool:
        return (
            self.may_use_gpu and os.environ.get("CUDA_VISIBLE_DEVICES") != "" and bool(sandbox.gpu_devices())
        )

    @contextmanager
    def start(self, speaker: str | None = None, one_core: bool = False) -> Iterator[Model]:
        """Use it from one thread: the sandbox dies with the thread that started it."""
        use_gpu = self.uses_gpu and not one_core
        command, environment = self._command(use_gpu, one_core)
        with closing(RunnerProcess(command, environment, self.limits.memory_mb, self.log)) as process:
            model = Model(process, self.bundle.settings, self.limits)
            try:
                model.wait_for_runner(START_SECONDS)
            except BundleFailure:
                process.close()
                if (self.bundle.folder / "packages").exists():  # The runner's imports look there first.
                    raise
                template = gettext_noop("The runner did not start: %(reason)s")
                raise SetupFault("no_runner", template, reason=str(self.log).strip()[-500:]) from None
            model.load(self.task, self.offered, speaker, use_gpu)
            yield model

    def _command(self, use_gpu: bool, one_core: bool) -> tuple[list[str], dict[str, str]]:
        environment = dict.fromkeys(THREAD_VARIABLES, "1" if one_core else str(self.threads))
        # Threads that spin as they wait are many times slower on cores that the other workers use too.
        environment |= {"OMP_WAIT_POLICY": "PASSIVE", "PYTHONHASHSEED": "0", "ORT_DISABLE_TELEMETRY": "1"}
        python, flags = [str(self.runtime.python), "-B", "-u"], ["--one-core"] * one_core
        if self.is_trusted:
            command = [
                *python,
                str(sandbox.RUNNER / "__main__.py"),
                str(self.bundle.folder.resolve()),
                *flags,
            ]
            return command, dict(os.environ) | environment

        environment |= INSIDE | {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        if self.runtime.user_packages:
            environment["PYTHONPATH"] = str(self.runtime.user_packages)
        command = [
            *python,
            f"{sandbox.RUNNER_INSIDE}/__main__.py",
            str(sandbox.BUNDLE_INSIDE),
            "--confined",
            *flags,
        ]
        folder = self.bundle.folder.resolve()
        return sandbox.confine(
            command, environment, self.runtime, folder, self.hidden, self.limits.tmp_mb, use_gpu
        ), {}
