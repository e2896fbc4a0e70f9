"""What training any of the recognisers takes: text, the mouths' augmentation, and the losses."""

from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from baselines.blocks.hybrid_head import HybridHead
from baselines.blocks.lip_encoder import CROP
from baselines.blocks.padding import within_lengths
from baselines.blocks.vocabulary import BLANK, BOUNDARY, Vocabulary
from baselines.training.clips import Arrays, Clip
from baselines.training.recipe import Batch
from evaluator.checkpoints.bundle_settings import NotNegative
from evaluator.messages import Refusal
from evaluator.readers.toml import Table

Normaliser = Callable[[Sequence[str]], list[str]]


class HybridLoss(Table):
    ctc_weight: NotNegative = 0.1
    attention_weight: NotNegative = 1
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.1

    def of(self, head: HybridHead, encoded: Tensor, characters: Tensor, batch: Batch) -> Tensor:
        logits = head.decoder(characters, encoded, within_lengths(encoded, batch["video_lengths"]))
        wanted = nn.functional.pad(characters, (0, 1), value=BLANK)
        wanted[torch.arange(len(wanted)), batch["text_lengths"]] = BOUNDARY
        attention = nn.functional.cross_entropy(
            logits.mT, wanted, ignore_index=BLANK, reduction="sum", label_smoothing=self.label_smoothing
        )
        ctc = ctc_loss(head.ctc(encoded), characters, batch)
        return self.ctc_weight * ctc + self.attention_weight * attention / len(wanted)


def ctc_loss(logits: Tensor, characters: Tensor, batch: Batch) -> Tensor:
    """The mean over clips. One with too few frames for its text counts as 0."""
    lengths = batch["video_lengths"], batch["text_lengths"]
    by_frame = logits.float().log_softmax(-1).transpose(0, 1)
    total = nn.functional.ctc_loss(by_frame, characters, *lengths, BLANK, "sum", zero_infinity=True)
    return total / len(logits)


def read_text(clip: Clip, normalise: Normaliser) -> Arrays:
    return {"text": np.array(list(map(ord, normalise([clip.row["text"]])[0])), np.int32)}


def learn_characters(vocabulary: Vocabulary, clips: Sequence[Clip], normalise: Normaliser) -> None:
    if not (characters := "".join(normalise([clip.row["text"] for clip in clips]))):
        raise Refusal("no_text", 'Every "text" of the manifest is empty. Give the transcripts.')
    try:
        vocabulary.learn(characters)
    except OverflowError as error:
        template = "These texts need network.classes of at least %(needed)s, and it is %(classes)s. Raise it."
        values = {"needed": str(error), "classes": str(len(vocabulary.code_points))}
        raise Refusal("too_many_characters", template, **values) from None


def cropped_and_flipped(arrays: Arrays, random: np.random.Generator) -> Arrays:
    top, left = random.integers(arrays["video"].shape[-1] - CROP + 1, size=2)
    video = arrays["video"][:, top : top + CROP, left : left + CROP]
    return arrays | {"video": video[..., ::-1] if random.random() < 0.5 else video}
