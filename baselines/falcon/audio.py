"""From samples to the features that Falcon masks, and back."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.falcon.layers import CausalConvolution

KERNEL = 3


class AudioCodec(nn.Module):
    """It has no bias, so features scale with the sound, and silence stays silent."""

    window: Tensor

    def __init__(self, hop: int, channels: int) -> None:
        super().__init__()
        self.hop = hop
        self.register_buffer("window", torch.hann_window(2 * hop), persistent=False)
        self.encoder = CausalConvolution(3, channels, KERNEL)
        self.decoder = CausalConvolution(channels, 2, KERNEL)

    def encode(self, samples: Tensor) -> Tensor:
        """[batch, samples] to [batch, frames, bins, channels]. Frame t is centred on sample t × hop."""
        # With a part of a hop left over, the inverse would divide by the very edge of the last window.
        padded = functional.pad(samples, (0, -samples.shape[-1] % self.hop))
        spectrum = torch.stft(
            padded, 2 * self.hop, self.hop, window=self.window, pad_mode="constant", return_complex=True
        ).mT
        features: Tensor = self.encoder(torch.stack([spectrum.real, spectrum.imag, spectrum.abs()], -1))
        return features

    def decode(self, features: Tensor, length: int) -> Tensor:
        spectrum = torch.complex(*self.decoder(features).float().unbind(-1)).mT
        return torch.istft(spectrum, 2 * self.hop, self.hop, window=self.window, length=length)


def complex_product(first: Tensor, second: Tensor) -> Tensor:
    """Takes each pair of channels as a real and an imaginary part."""
    left, right = (
        torch.view_as_complex(torch.unflatten(each.float(), -1, (-1, 2)).contiguous())
        for each in (first, second)
    )
    return torch.view_as_real(left * right).flatten(-2)
