"""The Conformer (Gulati et al., 2020), whose attention can also look at a memory."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from baselines.blocks.padding import put_back
from baselines.blocks.sizes import HybridSizes


class Memory(NamedTuple):
    """Each is [entries, width of one head]. All heads and all clips share them."""

    keys: Tensor
    values: Tensor


def sinusoids(positions: Tensor, width: int) -> Tensor:
    angles = positions[:, None] * 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    return torch.cat([angles.sin(), angles.cos()], -1)


class RelativeAttention(nn.Module):
    """Transformer-XL's: a score has a term for the content and one for the distance."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.projections = nn.Linear(width, 3 * width)
        self.distances = nn.Linear(width, width, bias=False)
        self.content_bias = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.distance_bias = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.output = nn.Linear(width, width)

    def forward(self, frames: Tensor, is_real: Tensor, memory: Memory | None) -> Tensor:
        queries, keys, values = map(self._by_head, self.projections(frames).chunk(3, -1))
        bias = self._distance_scores(queries).masked_fill(~is_real[:, None, None], -torch.inf)
        if memory is not None:
            keys = torch.cat([keys, memory.keys.expand(*keys.shape[:2], -1, -1)], 2)
            values = torch.cat([values, memory.values.expand(*values.shape[:2], -1, -1)], 2)
            # A memory has no place in time.
            bias = nn.functional.pad(bias, (0, len(memory.keys)))
        attended = nn.functional.scaled_dot_product_attention(queries + self.content_bias, keys, values, bias)
        output: Tensor = self.output(attended.transpose(1, 2).flatten(2))
        return output

    def _by_head(self, frames: Tensor) -> Tensor:
        return frames.view(*frames.shape[:2], self.heads, -1).transpose(1, 2)

    def _distance_scores(self, queries: Tensor) -> Tensor:
        batch, heads, length, head_width = queries.shape
        distances = torch.arange(1 - length, length, device=queries.device)
        embedded = self._by_head(self.distances(sinusoids(distances, heads * head_width))[None])
        scores = (queries + self.distance_bias) @ embedded.mT
        times = torch.arange(length, device=queries.device)
        columns = times[:, None] - times + length - 1
        return torch.div(scores.gather(-1, columns.expand(batch, heads, -1, -1)), head_width**0.5)


class Convolution(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.depthwise = nn.Conv1d(width, width, kernel, padding=kernel // 2, groups=width, bias=False)
        self.output = nn.Sequential(nn.BatchNorm1d(width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, frames: Tensor, is_real: Tensor) -> Tensor:
        filtered = self.depthwise((self.gate(frames) * is_real[..., None]).mT).mT
        return put_back(self.output(filtered[is_real]), is_real)


def feed_forward(sizes: HybridSizes) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(sizes.width),
        nn.Linear(sizes.width, sizes.feed_forward),
        nn.SiLU(),
        nn.Dropout(sizes.dropout),
        nn.Linear(sizes.feed_forward, sizes.width),
    )


class ConformerLayer(nn.Module):
    def __init__(self, sizes: HybridSizes) -> None:
        super().__init__()
        self.first_half = feed_forward(sizes)
        self.attention_norm = nn.LayerNorm(sizes.width)
        self.attention = RelativeAttention(sizes.width, sizes.heads)
        self.convolution = Convolution(sizes.width, sizes.kernel)
        self.second_half = feed_forward(sizes)
        self.final_norm = nn.LayerNorm(sizes.width)
        self.dropout = nn.Dropout(sizes.dropout)

    def forward(self, frames: Tensor, is_real: Tensor, memory: Memory | None) -> Tensor:
        frames = frames + self.dropout(self.first_half(frames)) / 2
        frames = frames + self.dropout(self.attention(self.attention_norm(frames), is_real, memory))
        frames = frames + self.dropout(self.convolution(frames, is_real))
        output: Tensor = self.final_norm(frames + self.dropout(self.second_half(frames)) / 2)
        return output


class Conformer(nn.Module):
    def __init__(self, inputs: int, sizes: HybridSizes) -> None:
        super().__init__()
        self.projection = nn.Sequential(nn.Linear(inputs, sizes.width), nn.Dropout(sizes.dropout))
        self.layers = nn.ModuleList(ConformerLayer(sizes) for _ in range(sizes.layers))

    def forward(self, frames: Tensor, is_real: Tensor, memories: Sequence[Memory | None] = ()) -> Tensor:
        """From [batch, frames, inputs] to [batch, frames, width]. `memories` has one for each layer."""
        states: Tensor = self.projection(frames)
        for layer, memory in zip(self.layers, memories or [None] * len(self.layers), strict=True):
            states = layer(states, is_real, memory)
        return states
