"""The usual visual front end: a 3D convolution, then a ResNet on each frame."""

from collections.abc import Sequence

from torch import Tensor, nn

from baselines.blocks.padding import put_back, within_lengths
from baselines.blocks.resnet import residual_stages

CROP = 88
PIXEL_MEAN, PIXEL_DEVIATION = 0.421, 0.165
RESNET_18 = (64, 128, 256, 512)


class LipEncoder(nn.Module):
    """The defaults give 11.2 M parameters. `shrink` averages squares of so many pixels a side first.

    An output depends on its own frame, `frames_behind` earlier ones and `frames_ahead` later ones.
    """

    def __init__(
        self,
        channels: Sequence[int] = RESNET_18,
        blocks: int = 2,
        shrink: int = 1,
        frames_behind: int = 2,
        frames_ahead: int = 2,
    ) -> None:
        super().__init__()
        self.width, self.shrink = channels[-1], shrink
        self.context = frames_behind, frames_ahead
        kernel = (frames_behind + 1 + frames_ahead, 7, 7)
        self.motion = nn.Conv3d(1, channels[0], kernel, stride=(1, 2, 2), padding=(0, 3, 3), bias=False)
        self.frames = nn.Sequential(
            nn.BatchNorm2d(channels[0]),
            nn.SiLU(),
            nn.MaxPool2d(3, stride=2, padding=1),
            residual_stages(2, channels, blocks),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )

    def forward(self, video: Tensor, lengths: Tensor | None = None) -> Tensor:
        """From grey [batch, frames, side, side] in 0..255 to [batch, frames, width]. Sees the centre 88."""
        margin = (video.shape[-1] - CROP) // 2
        pixels = video[..., margin : margin + CROP, margin : margin + CROP].float()
        pixels = (nn.functional.avg_pool2d(pixels, self.shrink) / 255 - PIXEL_MEAN) / PIXEL_DEVIATION
        is_real = within_lengths(video, lengths)
        pixels = nn.functional.pad(pixels * is_real[..., None, None], (0, 0, 0, 0, *self.context))
        motion = self.motion(pixels[:, None]).transpose(1, 2)
        # Padding stays out of the batch norms' statistics.
        return put_back(self.frames(motion[is_real]), is_real)
