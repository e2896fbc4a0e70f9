"""How far a run has come: its losses, and the weights that its result will be the mean of."""

from typing import Any

import torch
from torch import nn

from baselines.blocks.weights import Weights
from baselines.training.settings import Training


class History:
    def __init__(self, training: Training) -> None:
        self.training = training
        self.batch_losses: list[float] = []
        self.training_losses: list[float] = []
        # The validation set's, or else the training set's.
        self.watched_losses: list[float] = []
        self.kept: dict[int, Weights] = {}

    @property
    def epoch(self) -> int:
        return len(self.training_losses)

    @property
    def is_finished(self) -> bool:
        # The curriculum's losses are of other clips, and so do not compare with the later ones.
        losses = self.watched_losses[self.training.short_epochs :]
        since_lowest = len(losses) - 1 - losses.index(min(losses)) if losses else 0
        return self.epoch >= self.training.epochs or 0 < self.training.patience <= since_lowest

    def end_epoch(self, network: nn.Module, validation_loss: float | None) -> None:
        self.training_losses.append(sum(self.batch_losses) / len(self.batch_losses))
        self.watched_losses.append(self.training_losses[-1] if validation_loss is None else validation_loss)
        self.batch_losses = []
        weights = {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}
        self.kept[self.epoch - 1] = weights
        if len(self.kept) > self.training.average:
            del self.kept[min(self.kept, key=self._merit)]

    def result(self) -> Weights:
        """The mean of the kept epochs. Whole numbers, such as a vocabulary, are the last one's."""
        kept = list(self.kept.values())
        return {
            name: torch.stack([weights[name].double() for weights in kept]).mean(0).to(last.dtype)
            if last.is_floating_point()
            else last
            for name, last in kept[-1].items()
        }

    def _merit(self, epoch: int) -> tuple[bool, float]:
        is_late = epoch >= self.training.short_epochs
        return is_late, epoch if self.training.keep == "last" else -self.watched_losses[epoch]

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "training"}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
