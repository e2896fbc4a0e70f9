"""In the manner of AV-SUPERB: one encoder for both streams, a weighted sum of its layers, and a BiLSTM."""

from dataclasses import dataclass
from math import gcd
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from baselines.blocks.padding import within_lengths
from baselines.blocks.sizes import RecogniserSizes
from baselines.blocks.vocabulary import Vocabulary
from baselines.dysarthria.audio_frontends import StackedFilterbanks
from baselines.dysarthria.streams import batch_of_one


@dataclass(frozen=True)
class BiLstmSizes(RecogniserSizes):
    position_kernel: int = 127
    lstm_units: int = 1024
    lstm_layers: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.position_kernel % 2 == 0:
            raise ValueError("position_kernel must be odd")


class SharedEncoder(nn.Module):
    def __init__(self, sizes: BiLstmSizes) -> None:
        super().__init__()
        width = sizes.width
        self.fusion = nn.Sequential(
            nn.LayerNorm(2 * width), nn.Linear(2 * width, width), nn.Dropout(sizes.dropout)
        )
        self.positions = nn.Conv1d(width, width, sizes.position_kernel, padding="same", groups=gcd(width, 16))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width,
                sizes.heads,
                sizes.feed_forward,
                sizes.dropout,
                "gelu",
                batch_first=True,
                norm_first=True,
            )
            for _ in range(sizes.layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, sound: Tensor, lips: Tensor, is_real: Tensor) -> Tensor:
        """[layers + 1, batch, frames, width]: the first layer's input, and every layer's output."""
        fused = self.fusion(torch.cat([sound, lips], -1)) * is_real[..., None]
        states = [fused + nn.functional.gelu(self.positions(fused.mT).mT)]
        for layer in self.layers:
            states.append(layer(states[-1], src_key_padding_mask=~is_real))
        normalised: Tensor = self.norm(torch.stack(states))
        return normalised


class WeightedBiLstm(nn.Module):
    def __init__(self, sizes: BiLstmSizes) -> None:
        super().__init__()
        self.layer_weights = nn.Parameter(torch.zeros(sizes.layers + 1))
        dropout = sizes.dropout if sizes.lstm_layers > 1 else 0
        self.lstm = nn.LSTM(
            sizes.width,
            sizes.lstm_units,
            sizes.lstm_layers,
            batch_first=True,
            dropout=dropout,
            bidirectional=True,
        )
        self.output = nn.Linear(2 * sizes.lstm_units, sizes.classes)

    def forward(self, states: Tensor, is_real: Tensor) -> Tensor:
        mixed = torch.einsum("l,lbtw->btw", self.layer_weights.softmax(0), states)
        # Packing is slow on a CPU, and only padding needs it.
        if is_real.all():
            read = self.lstm(mixed)[0]
        else:
            packed = pack_padded_sequence(mixed, is_real.sum(1).cpu(), batch_first=True, enforce_sorted=False)
            read = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]
        logits: Tensor = self.output(read)
        return logits


class BiLstmRecogniser(nn.Module):
    def __init__(self, sizes: BiLstmSizes) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(sizes.classes)
        self.audio_frontend = StackedFilterbanks(sizes.width)
        self.video_frontend = sizes.lip_encoder()
        self.video_projection = nn.Linear(self.video_frontend.width, sizes.width)
        self.encoder = SharedEncoder(sizes)
        self.decoder = WeightedBiLstm(sizes)

    def forward(self, audio: Tensor, video: Tensor, lengths: Tensor | None = None) -> Tensor:
        is_real = within_lengths(video, lengths)
        lips = self.video_projection(self.video_frontend(video, lengths))
        logits: Tensor = self.decoder(self.encoder(self.audio_frontend(audio), lips, is_real), is_real)
        return logits

    def logits(self, audio: NDArray[Any], video: NDArray[Any]) -> Tensor:
        logits: Tensor = self(**batch_of_one(audio, video, self.vocabulary.code_points.device))[0]
        return logits

    def decode(self, logits: Tensor) -> str:
        return self.vocabulary.decode(torch.unique_consecutive(logits.argmax(-1)))

    def transcribe(self, audio: NDArray[Any], video: NDArray[Any]) -> str:
        return self.decode(self.logits(audio, video))
