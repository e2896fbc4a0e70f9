"""What a model tells the training loop and `pack`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from baselines.training.clips import Arrays, Clip
from baselines.training.settings import AnySettings, overridden
from evaluator.messages import Refusal, printable, quote
from evaluator.progress import Progress

Network = TypeVar("Network", bound=nn.Module)
# Each of an example's arrays, padded with zeros on every axis, and its first axis's sizes as NAME_lengths.
Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Preparation:
    clips: Sequence[Clip]
    # Whether the network holds the weights of `--start-from`.
    is_pretrained: bool
    # Whether a checkpoint is about to replace the network's parameters and buffers.
    is_resuming: bool
    device: torch.device
    # Trains a helper network on the same clips, resumably, under a name, and gives it in eval mode.
    train: Callable[[str, "AnyRecipe"], Any]
    progress: Progress


class Recipe(ABC, Generic[AnySettings, Network]):
    """`network_class` goes into bundles with all that it imports from `baselines`. A recipe does not."""

    summary: ClassVar[str]
    # With none, the product is the weights file, and there is no bundle.
    protocols: ClassVar[tuple[str, ...]] = ()
    network_class: type[Network]
    # "full" and "tiny".
    sizes: Mapping[str, AnySettings]

    def __init__(self, settings: AnySettings) -> None:
        self.settings = settings

    @classmethod
    def of_size(cls, size: str, overrides: Sequence[str] = ()) -> Self:
        if size not in cls.sizes:
            template = "There is no size %(size)s. Choose from: %(sizes)s."
            raise Refusal("unknown_size", template, size=quote(size), sizes=", ".join(cls.sizes))
        return cls(overridden(cls.sizes[size], overrides))

    def network(self) -> Network:
        """It depends on the settings alone. What comes from the data, such as a vocabulary, is a buffer."""
        try:
            return self.network_class(self.settings.network)
        except RuntimeError as error:
            template = "Cannot build the network (%(reason)s). Lower its sizes."
            raise Refusal("too_large", template, reason=printable(str(error))) from None

    @abstractmethod
    def fields(self) -> Sequence[str]:
        """Those that every line of the manifest must have."""

    @abstractmethod
    def read(self, clip: Clip) -> Arrays:
        """The same every time, since it may be kept in memory. A `Refusal` names a faulty clip."""

    def frames(self, arrays: Arrays) -> int:
        """A clip's length, at 25 frames a second."""
        return len(arrays["video"])

    def augment(self, arrays: Arrays, random: np.random.Generator) -> Arrays:
        """A training example, which must leave `arrays` as they are. Validation takes them unaugmented."""
        return arrays

    def initialise(self, network: Network, is_pretrained: bool) -> None:
        """What needs no clip, such as loading a part's weights, and so is refused before any is read."""

    def prepare(self, network: Network, preparation: Preparation) -> None:
        """Fills in what precedes training, on the CPU. Called again on resuming, so it must be repeatable."""

    @abstractmethod
    def loss(self, network: Network, batch: Batch, epoch: float) -> Tensor:
        """The batch's mean. `epoch` runs from 0 to `training.epochs`. Torch's generator is seeded."""

    def bundle_settings(self) -> dict[str, Any]:
        """For bundle.toml, such as `frozen`. Parameters that need no gradient are not trained."""
        return {}


AnyRecipe = Recipe[Any, Any]
