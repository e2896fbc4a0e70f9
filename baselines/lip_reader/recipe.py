from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from baselines.lip_reader.banks import by_face_model, make_bank
from baselines.lip_reader.network import LipReader
from baselines.lip_reader.pattern_recipes import DynamicRecipe, PatternRecipe, StaticRecipe
from baselines.lip_reader.patterns import Pattern
from baselines.lip_reader.regions import FIELDS, read_region
from baselines.lip_reader.settings import FULL, TINY, LipReaderSettings, Region
from baselines.training.clips import Arrays, Clip
from baselines.training.recipe import Batch, Preparation, Recipe
from baselines.training.recognition import cropped_and_flipped, learn_characters, read_text
from evaluator.messages import Refusal
from evaluator.normalisers import normalise_english

PATTERN_RECIPES: dict[str, type[StaticRecipe | DynamicRecipe]] = {
    "static": StaticRecipe,
    "dynamic": DynamicRecipe,
}


class LipReaderRecipe(Recipe[LipReaderSettings, LipReader]):
    summary = "A Conformer lip reader, prompted by memories of its training speakers (lrs2-id)"
    protocols = ("lrs2-id",)
    network_class = LipReader
    sizes = {"full": FULL, "tiny": TINY}

    def fields(self) -> Sequence[str]:
        regions = self._pattern_regions().values()
        return ["text", *(FIELDS[region] for region in (self.settings.region, *regions))] + (
            ["speaker"] if regions else []
        )

    def read(self, clip: Clip) -> Arrays:
        video = read_region(clip, self.settings.region, self.settings.face_side)
        return video | read_text(clip, normalise_english)

    def augment(self, arrays: Arrays, random: np.random.Generator) -> Arrays:
        return cropped_and_flipped(arrays, random) if self.settings.augment else arrays

    def prepare(self, network: LipReader, preparation: Preparation) -> None:
        learn_characters(network.vocabulary, preparation.clips, normalise_english)
        # Trained weights hold their banks, and their projections would mean nothing with others.
        if self._pattern_regions() and not preparation.is_pretrained and not preparation.is_resuming:
            self._learn_patterns(network, preparation)

    def loss(self, network: LipReader, batch: Batch, epoch: float) -> Tensor:
        encoded = network(batch["video"], batch["video_lengths"])
        return self.settings.loss.of(network.head, encoded, network.vocabulary.encode(batch["text"]), batch)

    def bundle_settings(self) -> dict[str, Any]:
        uses = self.settings.network.static, self.settings.network.dynamic
        return {"frozen": ["patterns"]} if "joined" in uses else {}

    def _pattern_regions(self) -> dict[str, Region]:
        """Of the kinds that are in use."""
        settings, regions = self.settings, {}
        for kind in PATTERN_RECIPES:
            if (use := getattr(settings.network, kind)) != "off":
                regions[kind] = settings.patterns.region if use == "memory" else settings.region
        return regions | ({"static": "face"} if settings.patterns.face_model else {})

    def _learn_patterns(self, network: LipReader, preparation: Preparation) -> None:
        speakers = defaultdict(list)
        for clip in preparation.clips:
            speakers[clip.row["speaker"]].append(clip)
        if network.prompts and len(speakers) < self.settings.network.prototypes:
            template = (
                "A bank of %(prototypes)s prototypes needs as many training speakers, and there are "
                "%(speakers)s. Lower network.prototypes."
            )
            prototypes = self.settings.network.prototypes
            raise Refusal("too_few_speakers", template, prototypes=prototypes, speakers=len(speakers))

        for kind, region in self._pattern_regions().items():
            if kind == "static" and self.settings.patterns.face_model:
                pattern_of = by_face_model(self.settings)
            else:
                recipe = PATTERN_RECIPES[kind](self.settings, region, list(speakers))
                pattern = preparation.train(f"{kind} patterns", recipe).pattern
                if kind in network.patterns:
                    network.patterns[kind].load_state_dict(pattern.state_dict())
                    continue
                pattern_of = partial(_pattern_of, recipe, pattern.to(preparation.device))
            bank = make_bank(speakers, pattern_of, self.settings, preparation.progress)
            network.prompts[kind].get_buffer("bank").copy_(bank)


@torch.no_grad()
def _pattern_of(recipe: PatternRecipe, pattern: Pattern, clip: Clip) -> Tensor:
    video = torch.tensor(recipe.read(clip)["video"][None], device=pattern.projection.weight.device)
    found: Tensor = pattern(video)[0]
    return found.cpu()
