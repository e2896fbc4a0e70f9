"""The contrastive loss, and the disturbances that keep a few clips from being learnt by heart."""

import torch
from torch import Tensor
from torch.nn import functional

from evaluator.sync.offsets import LARGEST_SHIFT

# A neighbouring window shares four of five frames, and recordings are seldom in sync to less than one.
SMALLEST_FALSE_SHIFT = 2
# How much of `jitter` goes into each term of an affine map: zoom, shear and shift, for x and for y.
AFFINE_SHARES = ((1, 0.5, 1.5), (0.5, 1, 1.5))
CONTRAST_RANGE = 0.4
# The first coefficient is the log energy, which varies far less than the liftered others.
ENERGY_SHARE = 0.15


def contrastive_loss(lips: Tensor, voice: Tensor, margin: float) -> Tensor:
    """Each is [clips, windows, width]. True pairs, and those shifted within a clip, weigh half each."""
    distances = torch.cdist(lips.float(), voice.float())
    places = torch.arange(lips.shape[1], device=lips.device)
    shifts = (places[:, None] - places).abs()
    true = distances[:, shifts == 0]
    false = distances[:, (shifts >= SMALLEST_FALSE_SHIFT) & (shifts <= LARGEST_SHIFT)]
    return (true.square().mean() + (margin - false).relu().square().mean()) / 4


def disturb_pictures(frames: Tensor, jitter: float) -> Tensor:
    """[clips, frames, height, width, colours]. All frames of a clip are moved, mirrored and dimmed alike."""
    planes = frames.movedim(-1, 1).flatten(1, 2).float()
    maps = torch.eye(2, 3) + jitter * torch.tensor(AFFINE_SHARES) * _uniform(len(frames), 2, 3)
    maps[:, :, 0] *= torch.where(_uniform(len(frames), 1) < 0, -1, 1)
    grid = functional.affine_grid(maps.to(frames.device), list(planes.shape), align_corners=False)
    planes = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    planes = planes * (1 + CONTRAST_RANGE * _uniform(len(frames), 1, 1, 1)).to(frames.device)
    return planes.view(frames.movedim(-1, 1).shape).movedim(1, -1)


def disturb_cepstra(cepstra: Tensor, deviation: float) -> Tensor:
    """[clips, 13, columns]. A constant for each coefficient is another microphone and another gain."""
    offsets = deviation * torch.randn_like(cepstra[..., :1])
    offsets[:, 0] *= ENERGY_SHARE
    return cepstra + offsets


def _uniform(*size: int) -> Tensor:
    return 2 * torch.rand(size) - 1
