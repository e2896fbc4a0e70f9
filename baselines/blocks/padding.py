import torch
from torch import Tensor


def within_lengths(padded: Tensor, lengths: Tensor | None) -> Tensor:
    """[batch, frames]: true where a frame is real. With no lengths, all are."""
    batch, frames = padded.shape[:2]
    if lengths is None:
        return padded.new_ones(batch, frames, dtype=torch.bool)
    return torch.arange(frames, device=padded.device) < lengths[:, None]


def put_back(real_frames: Tensor, is_real: Tensor) -> Tensor:
    """Undoes `padded[is_real]`, with zeros for the padding."""
    padded = real_frames.new_zeros(*is_real.shape, *real_frames.shape[1:])
    padded[is_real] = real_frames
    return padded
