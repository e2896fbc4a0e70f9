from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

from baselines.dysarthria.bilstm import BiLstmRecogniser, BiLstmSizes
from baselines.dysarthria.conformer import ConformerRecogniser, ConformerSizes
from baselines.dysarthria.streams import aligned
from baselines.training.clips import Arrays, Clip
from baselines.training.recipe import Batch, Preparation, Recipe
from baselines.training.recognition import (
    HybridLoss,
    cropped_and_flipped,
    ctc_loss,
    learn_characters,
    read_text,
)
from baselines.training.settings import Settings, Training
from evaluator.normalisers import normalise_mandarin

MOST_SECONDS_APART = 1

FULL_SIZES: dict[str, Any] = {"classes": 6000, "width": 768, "heads": 12, "layers": 12, "feed_forward": 3072}
TINY_SIZES: dict[str, Any] = {"classes": 256, "width": 48, "heads": 2, "layers": 2, "feed_forward": 96}
TINY_SIZES |= {"dropout": 0, "lip_channels": (8, 32), "lip_blocks": 1, "lip_shrink": 8}
# The paper stops once ten epochs bring no lower training loss, and takes the epoch with the lowest.
FULL_TRAINING = Training(
    epochs=200, longest_seconds=24, learning_rate=1e-4, schedule="plateau", patience=10, keep="best"
)
TINY_TRAINING = Training(epochs=200, batch_frames=150, learning_rate=6e-3, keep="best", in_memory=True)


class AudioVisualSettings(Settings):
    augment: bool = True


class BiLstmSettings(AudioVisualSettings):
    network: BiLstmSizes


class ConformerSettings(AudioVisualSettings):
    network: ConformerSizes
    loss: HybridLoss = HybridLoss(attention_weight=0.9)


OwnSettings = TypeVar("OwnSettings", bound=AudioVisualSettings)
Recogniser = TypeVar("Recogniser", bound=BiLstmRecogniser | ConformerRecogniser)


class AudioVisualRecipe(Recipe[OwnSettings, Recogniser]):
    protocols = ("cdsd-tta",)

    def fields(self) -> Sequence[str]:
        return "text", "audio", "video"

    def read(self, clip: Clip) -> Arrays:
        streams = clip.read("audio", "video")
        clip.require_in_step(streams, "audio", MOST_SECONDS_APART)
        return aligned(**streams) | read_text(clip, normalise_mandarin)

    def augment(self, arrays: Arrays, random: np.random.Generator) -> Arrays:
        return cropped_and_flipped(arrays, random) if self.settings.augment else arrays

    def prepare(self, network: Recogniser, preparation: Preparation) -> None:
        learn_characters(network.vocabulary, preparation.clips, normalise_mandarin)


class BiLstmRecipe(AudioVisualRecipe[BiLstmSettings, BiLstmRecogniser]):
    summary = "A shared audio-visual encoder, its layers weighted, and a BiLSTM (cdsd-tta)"
    network_class = BiLstmRecogniser
    sizes = {
        "full": BiLstmSettings(network=BiLstmSizes(**FULL_SIZES), training=FULL_TRAINING),
        "tiny": BiLstmSettings(
            network=BiLstmSizes(**TINY_SIZES, position_kernel=15, lstm_units=48, lstm_layers=1),
            training=TINY_TRAINING,
            augment=False,
        ),
    }

    def loss(self, network: BiLstmRecogniser, batch: Batch, epoch: float) -> Tensor:
        logits = network(batch["audio"], batch["video"], batch["video_lengths"])
        return ctc_loss(logits, network.vocabulary.encode(batch["text"]), batch)

    def bundle_settings(self) -> dict[str, Any]:
        scopes = {
            "feature": ["audio_frontend", "video_frontend", "video_projection"],
            "encoder": ["encoder"],
            "decoder": ["decoder"],
        }
        return {"adaptation": {"scope": "feature", "scopes": scopes}}


class ConformerRecipe(AudioVisualRecipe[ConformerSettings, ConformerRecogniser]):
    summary = "A Conformer for each stream, fusion, CTC and a Transformer decoder (cdsd-tta)"
    network_class = ConformerRecogniser
    sizes = {
        "full": ConformerSettings(network=ConformerSizes(**FULL_SIZES), training=FULL_TRAINING),
        "tiny": ConformerSettings(
            network=ConformerSizes(
                **TINY_SIZES,
                kernel=7,
                decoder_layers=1,
                audio_channels=(8, 16),
                audio_blocks=1,
                fusion_width=96,
            ),
            training=TINY_TRAINING,
            augment=False,
        ),
    }

    def loss(self, network: ConformerRecogniser, batch: Batch, epoch: float) -> Tensor:
        encoded = network(batch["audio"], batch["video"], batch["video_lengths"])
        return self.settings.loss.of(network.head, encoded, network.vocabulary.encode(batch["text"]), batch)

    def bundle_settings(self) -> dict[str, Any]:
        scopes = {
            "feature": ["audio_frontend", "video_frontend"],
            "encoder": ["audio_encoder", "video_encoder"],
            "audio_encoder": ["audio_encoder"],
            "video_encoder": ["video_encoder"],
            "decoder": ["head.decoder"],
            "ctc_head": ["head.ctc"],
        }
        return {"adaptation": {"scope": "all", "blank": False, "scopes": scopes}}
