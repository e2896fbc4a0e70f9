"""The two streams, in three shapes. Their layers have the names and places of the released weights."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

WINDOW_FRAMES = 5
COLUMNS_A_FRAME = 4

Pair = tuple[int, int]


@dataclass(frozen=True)
class Pool:
    kernel: Pair = (3, 3)
    stride: Pair = (2, 2)
    padding: Pair = (0, 0)


@dataclass(frozen=True)
class Block:
    """A convolution, batch normalisation and ReLU, and perhaps max pooling."""

    channels: int
    kernel: Pair = (3, 3)
    stride: Pair = (1, 1)
    padding: Pair = (1, 1)
    pool: Pool | None = None


@dataclass(frozen=True)
class Shape:
    name: str
    # A face in BGR, or else a mouth in grey.
    sees_face: bool
    pixels: int
    lips: Sequence[Block]
    voice: Sequence[Block]
    # The widths of the linear layers that end each stream.
    head: Sequence[int]
    sees_only_motion: bool = False


def _spanning(channels: int, kernel: Pair) -> Block:
    """Its kernel covers what is left of the picture."""
    return Block(channels, kernel, padding=(0, 0))


RELEASED = Shape(
    "released",
    sees_face=True,
    pixels=224,
    lips=(
        Block(96, (7, 7), (2, 2), (0, 0), Pool()),
        Block(256, (5, 5), (2, 2), pool=Pool(padding=(1, 1))),
        Block(256),
        Block(256),
        Block(256, pool=Pool()),
        _spanning(512, (6, 6)),
    ),
    voice=(
        # This pool does nothing, but it takes a place in the numbering of the layers.
        Block(64, pool=Pool((1, 1), (1, 1))),
        Block(192, pool=Pool(stride=(1, 2))),
        Block(384),
        Block(256),
        Block(256, pool=Pool()),
        _spanning(512, (5, 4)),
    ),
    head=(512, 1024),
)
PAPER = Shape(
    "paper",
    sees_face=False,
    pixels=120,
    lips=(
        Block(96, stride=(2, 2), padding=(0, 0), pool=Pool()),
        Block(256, pool=Pool()),
        Block(512),
        Block(512),
        Block(512, pool=Pool()),
        _spanning(4096, (6, 6)),
    ),
    voice=(
        Block(96),
        Block(256, padding=(0, 1), pool=Pool((1, 3), (1, 2))),
        Block(512),
        Block(512),
        Block(512, pool=Pool()),
        _spanning(4096, (5, 4)),
    ),
    head=(256,),
)
TINY = Shape(
    "tiny",
    sees_face=False,
    pixels=48,
    lips=(
        Block(16, (5, 5), (2, 2), (2, 2)),
        Block(24, stride=(2, 2)),
        Block(32, stride=(2, 2), pool=Pool((6, 6))),
        _spanning(64, (1, 1)),
    ),
    voice=(Block(32, (13, 3), (1, 2), (0, 1)), Block(32, (1, 3), padding=(0, 1)), _spanning(64, (1, 10))),
    head=(32,),
    sees_only_motion=True,
)
SHAPES = {shape.name: shape for shape in (RELEASED, PAPER, TINY)}


class SyncNet(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.netcnnaud = _voice_layers(shape.voice)
        self.netfcaud = _head(shape.voice[-1].channels, shape.head)
        self.netcnnlip = _lip_layers(shape)
        self.netfclip = _head(shape.lips[-1].channels, shape.head)

    def embed_lips(self, frames: Tensor) -> Tensor:
        """[clips, frames, height, width, colours], from 0 to 255, to a vector for each five in a row."""
        maps = self.netcnnlip(frames.movedim(-1, 1).float())
        vectors: Tensor = self.netfclip(maps.transpose(1, 2).flatten(2).flatten(0, 1))
        return vectors.view(len(frames), -1, vectors.shape[1])

    def embed_voice(self, cepstra: Tensor) -> Tensor:
        """[clips, 13, columns] to a vector for each 20 columns, at steps of one video frame."""
        windows = cepstra.unfold(2, WINDOW_FRAMES * COLUMNS_A_FRAME, COLUMNS_A_FRAME).transpose(1, 2)
        vectors: Tensor = self.netfcaud(self.netcnnaud(windows.flatten(0, 1)[:, None]).flatten(1))
        return vectors.view(len(cepstra), -1, vectors.shape[1])


class MotionConvolution(nn.Conv3d):
    """Its kernels sum to zero over time, so it is blind to what stays still, such as who is speaking."""

    def forward(self, frames: Tensor) -> Tensor:
        weight = self.weight - self.weight.mean(dim=2, keepdim=True)
        return functional.conv3d(frames, weight, self.bias, self.stride, self.padding)


def _voice_layers(blocks: Sequence[Block]) -> nn.Sequential:
    layers, channels = nn.Sequential(), 1
    for block in blocks:
        layers.append(nn.Conv2d(channels, block.channels, block.kernel, block.stride, block.padding))
        layers.extend([nn.BatchNorm2d(channels := block.channels), nn.ReLU(inplace=True)])
        if pool := block.pool:
            layers.append(nn.MaxPool2d(pool.kernel, pool.stride, pool.padding))
    return layers


def _lip_layers(shape: Shape) -> nn.Sequential:
    """Only the first kernel spans time, so a run of frames gives each of its windows in one pass."""
    layers, channels = nn.Sequential(), 3 if shape.sees_face else 1
    for block in shape.lips:
        kind = MotionConvolution if shape.sees_only_motion and not layers else nn.Conv3d
        kernel = (1 if layers else WINDOW_FRAMES, *block.kernel)
        layers.append(kind(channels, block.channels, kernel, (1, *block.stride), (0, *block.padding)))
        layers.extend([nn.BatchNorm3d(channels := block.channels), nn.ReLU(inplace=True)])
        if pool := block.pool:
            layers.append(nn.MaxPool3d((1, *pool.kernel), (1, *pool.stride), (0, *pool.padding)))
    return layers


def _head(width: int, widths: Sequence[int]) -> nn.Sequential:
    layers = nn.Sequential()
    for new_width in widths:
        if layers:
            layers.extend([nn.BatchNorm1d(width), nn.ReLU()])
        layers.append(nn.Linear(width, width := new_width))
    return layers
