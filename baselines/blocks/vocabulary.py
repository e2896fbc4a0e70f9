"""A recogniser's characters."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

# BOUNDARY both starts and ends a sentence.
BLANK, BOUNDARY, UNKNOWN = RESERVED = range(3)


class Vocabulary(nn.Module):
    """They travel in the weights, so that one architecture takes weights trained on any text."""

    code_points: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("code_points", torch.zeros(classes, dtype=torch.int32))

    def learn(self, characters: Iterable[str]) -> None:
        """Those that it has keep their classes, which fine-tuning needs."""
        known = [point for point in self.code_points.tolist() if point]
        points = [0] * len(RESERVED) + known + sorted(set(map(ord, characters)).difference(known))
        if len(points) > len(self.code_points):
            raise OverflowError(len(points))
        self.code_points[: len(points)] = torch.tensor(points)

    def encode(self, code_points: Tensor) -> Tensor:
        """Padding, which is zero, becomes the blank."""
        is_found, classes = (code_points[..., None] == self.code_points).max(-1)
        return classes.where(is_found, UNKNOWN)

    def decode(self, classes: Tensor) -> str:
        return "".join(chr(point) for point in self.code_points[classes].tolist() if point).strip()
