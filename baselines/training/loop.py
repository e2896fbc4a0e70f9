"""The training loop. Accelerate places it on a device, and saves and restores its state."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path
from shutil import rmtree
from time import monotonic
from typing import Literal

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device, set_seed
from torch import Tensor, nn
from torch.optim.lr_scheduler import ConstantLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from baselines.training.batches import Batches
from baselines.training.history import History
from baselines.training.recipe import AnyRecipe, Batch
from baselines.training.saving import durably
from baselines.training.settings import Training
from evaluator.messages import Refusal, quote
from evaluator.progress import Progress
from evaluator.protocols.base import Stage

SECONDS_BETWEEN_LINES = 5
TRAINING = Stage("train", "Training", ())
PROGRESS_NAME = "progress.pt"


class Diverged(ArithmeticError):
    pass


@dataclass(frozen=True)
class Machine:
    """What may change when a run is resumed."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    jobs: int = 1
    checkpoint_seconds: float = 60
    progress: Progress = Progress()  # noqa: RUF009
    say: Callable[[str], object] = len

    def __post_init__(self) -> None:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise Refusal("no_gpu", "PyTorch finds no GPU. Install a CUDA build of it, or use --device cpu.")


class Loop:
    def __init__(
        self,
        recipe: AnyRecipe,
        network: nn.Module,
        batches: Batches,
        validation: Batches | None,
        checkpoints: Path,
        machine: Machine,
    ) -> None:
        self.recipe, self.batches, self.validation = recipe, batches, validation
        self.checkpoints, self.machine = checkpoints, machine
        self.training: Training = recipe.settings.training
        # Accelerate fixes its precision for the whole process, and a run's parts may differ in theirs.
        self.accelerator = Accelerator(cpu=machine.device == "cpu", mixed_precision="no")
        trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(
            trainable, self.training.learning_rate, weight_decay=self.training.weight_decay
        )
        # Only the curriculum changes the count, and planning every epoch of a large set would take minutes.
        early, late = (len(batches.plan(epoch)) for epoch in (0, self.training.epochs))
        self.steps = [early if n < self.training.short_epochs else late for n in range(self.training.epochs)]
        self.schedule, self.history = self._schedule(optimizer), History(self.training)
        self.network, self.optimizer = self.accelerator.prepare(network, optimizer)
        self.saved_at = self.spoke_at = monotonic()

    @property
    def step(self) -> int:
        return sum(self.steps[: self.history.epoch]) + len(self.history.batch_losses)

    def run(self) -> History:
        """Goes on from the latest checkpoint, and leaves the network on the CPU with its final weights."""
        if saved := sorted(self.checkpoints.glob("step-*")):
            self._restore(saved[-1])
        self.machine.progress.start(TRAINING, sum(self.steps) - self.step)
        while not self.history.is_finished:
            self._train_epoch()
            self.history.end_epoch(self.network, self._validate(self.validation) if self.validation else None)
            is_late = self.history.epoch > self.training.short_epochs
            if isinstance(self.schedule, ReduceLROnPlateau) and is_late:
                self.schedule.step(self.history.watched_losses[-1])
            self._report()
        self.network.load_state_dict(self.history.result())
        self.network.cpu().eval()
        return self.history

    def _schedule(self, optimizer: torch.optim.Optimizer) -> LRScheduler:
        match self.training.schedule:
            case "one_cycle":
                return OneCycleLR(optimizer, self.training.learning_rate, total_steps=sum(self.steps))
            case "plateau":
                return ReduceLROnPlateau(optimizer, factor=0.5, patience=self.training.plateau_epochs)
        return ConstantLR(optimizer, factor=1)

    def _train_epoch(self) -> None:
        epoch, losses = self.history.epoch, self.history.batch_losses
        self.network.train()
        for batch in self.batches.load(epoch, self.batches.plan(epoch)[len(losses) :]):
            if monotonic() - self.saved_at >= self.machine.checkpoint_seconds:
                self._save()
            loss = self._loss(batch, epoch + len(losses) / self.steps[epoch], self.step + 1)
            self.accelerator.backward(loss)
            limit = self.training.gradient_norm or inf
            _require_finite(self.accelerator.clip_grad_norm_(self.network.parameters(), limit), "gradient")
            self.optimizer.step()
            self.optimizer.zero_grad()
            if not isinstance(self.schedule, ReduceLROnPlateau):
                self.schedule.step()
            losses.append(loss.item())
            self.machine.progress.advance(1)

    @torch.no_grad()
    def _validate(self, validation: Batches) -> float:
        self.network.eval()
        plan = validation.plan(0)
        # As at the last epoch, so that a loss with a schedule compares across epochs.
        losses = [self._loss(batch, self.training.epochs, 0).item() for batch in validation.load(0, plan)]
        return float(np.average(losses, weights=list(map(len, plan))))

    def _loss(self, batch: Batch, epoch: float, step: int) -> Tensor:
        # Seeded for each step, so that a resumed run draws what an unbroken one would.
        set_seed(int(np.random.SeedSequence([self.training.seed, step]).generate_state(1)[0]))
        device = self.accelerator.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.training.precision == "bfloat16"):
            loss = self.recipe.loss(self.network, send_to_device(batch, device), epoch)
        _require_finite(loss, "loss")
        return loss

    def _save(self) -> None:
        """A checkpoint gets its name only once it is whole, and only then do the earlier ones go."""
        if not (target := self.checkpoints / f"step-{self.step:012}").exists():
            with durably(target) as partial:
                self.accelerator.save_state(str(partial), safe_serialization=False)
                # Not registered with Accelerate, which would read them back as pickles that can run code.
                torch.save([self.schedule.state_dict(), self.history.state_dict()], partial / PROGRESS_NAME)
        for earlier in set(self.checkpoints.iterdir()) - {target}:
            rmtree(earlier)
        self.saved_at = monotonic()

    def _restore(self, checkpoint: Path) -> None:
        try:
            self.accelerator.load_state(str(checkpoint))
            schedule, history = torch.load(checkpoint / PROGRESS_NAME, "cpu", weights_only=True)
            self.schedule.load_state_dict(schedule)
            self.history.load_state_dict(history)
        except Exception as error:  # Damage surfaces as whatever the unpickler trips over.
            template = "Cannot resume from %(path)s (%(reason)s). If it is damaged, remove it to start again."
            raise Refusal(
                "bad_checkpoint", template, path=str(checkpoint), reason=quote(str(error))
            ) from None
        self.machine.say(f"Resuming at step {self.step:,} of {sum(self.steps):,}.")

    def _report(self) -> None:
        history = self.history
        if monotonic() - self.spoke_at >= SECONDS_BETWEEN_LINES or history.is_finished:
            line = f"Epoch {history.epoch} of {self.training.epochs}: loss {history.training_losses[-1]:.4g}"
            self.machine.say(
                line + (f", validation {history.watched_losses[-1]:.4g}" if self.validation else "")
            )
            self.spoke_at = monotonic()


def _require_finite(value: Tensor, name: str) -> None:
    if not value.isfinite():
        raise Diverged(f"The {name} is {value.item()}")
