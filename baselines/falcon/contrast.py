"""The speaker contrastive loss, and the embedding that it compares."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.blocks.padding import within_lengths


class SpeakerEmbedding(nn.Module):
    """Averages the audio encoder's features over frequency, and pools them over time by attention."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(channels, width), nn.Tanh(), nn.Linear(width, 1, bias=False))
        self.project = nn.Sequential(nn.Linear(channels, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        frames = features.mean(2)
        scores = self.score(frames).masked_fill(~within_lengths(frames, lengths)[..., None], -torch.inf)
        embedding: Tensor = self.project((scores.softmax(1) * frames).sum(1))
        return embedding


def contrastive_loss(
    query: Tensor, positive: Tensor, negatives: Tensor, is_present: Tensor, margin: float, sharpness: float
) -> Tensor:
    """For each row. `negatives` is [batch, speakers, width], and `is_present` tells which of them count.

    `sharpness` is the paper's inverse temperature: above 0, the negatives nearest the query weigh most.
    """
    pull = 1 - functional.cosine_similarity(query, positive, dim=-1)
    nearness = functional.cosine_similarity(query[:, None], negatives, dim=-1)
    # Finite, so that a row with no negative does not turn into NaN.
    weights = (sharpness * nearness).masked_fill(~is_present, torch.finfo(nearness.dtype).min).softmax(-1)
    return pull + (is_present * weights * (nearness - margin).relu()).sum(-1)
