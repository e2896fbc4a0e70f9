"""A CTC head and a Transformer decoder on one encoder, and greedy decoding by both."""

import torch
from torch import Tensor, nn

from baselines.blocks.conformer import sinusoids
from baselines.blocks.ctc_prefix import CtcPrefix
from baselines.blocks.sizes import HybridSizes
from baselines.blocks.vocabulary import BLANK, BOUNDARY

# For a class that cannot come next: no probability is left of it, and adaptation wants finite logits.
LOWEST_SCORE = -1e4


class AttentionDecoder(nn.Module):
    def __init__(self, sizes: HybridSizes) -> None:
        super().__init__()
        self.embedding = nn.Embedding(sizes.classes, sizes.width)
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(
                sizes.width, sizes.heads, sizes.feed_forward, sizes.dropout, batch_first=True, norm_first=True
            )
            for _ in range(sizes.decoder_layers)
        )
        self.output = nn.Sequential(nn.LayerNorm(sizes.width), nn.Linear(sizes.width, sizes.classes))

    def forward(self, characters: Tensor, encoded: Tensor, is_real: Tensor | None = None) -> Tensor:
        """Logits [batch, characters + 1, classes]: of the first character, and of what follows each."""
        states: Tensor = self.embedding(nn.functional.pad(characters, (1, 0), value=BOUNDARY))
        places = torch.arange(states.shape[1], device=states.device)
        states = states + sinusoids(places, states.shape[2])
        is_later, is_padding = places > places[:, None], None if is_real is None else ~is_real
        for layer in self.layers:
            states = layer(states, encoded, tgt_mask=is_later, memory_key_padding_mask=is_padding)
        logits: Tensor = self.output(states)
        return logits


class HybridHead(nn.Module):
    """Its methods take one clip's [frames, width]."""

    def __init__(self, sizes: HybridSizes) -> None:
        super().__init__()
        self.ctc_share = sizes.ctc_share
        self.ctc = nn.Linear(sizes.width, sizes.classes)
        self.decoder = AttentionDecoder(sizes)

    @torch.no_grad()
    def greedy(self, encoded: Tensor) -> Tensor:
        prefix = CtcPrefix(self.ctc(encoded).log_softmax(-1))
        characters = encoded.new_zeros(0, dtype=torch.long)
        while len(characters) < len(encoded):
            attention = self.decoder(characters[None], encoded[None])[0, -1]
            if (best := self._joint(attention, prefix.next_scores()).argmax()) == BOUNDARY:
                break
            characters = torch.cat([characters, best[None]])
            prefix.append(int(best))
        return characters

    def scores_along(self, characters: Tensor, encoded: Tensor) -> Tensor:
        """[characters + 1, classes]: what `greedy` chooses from at each step, with gradients."""
        prefix = CtcPrefix(self.ctc(encoded).log_softmax(-1))
        ctc = [prefix.next_scores()]
        for character in characters.tolist():
            prefix.append(character)
            ctc.append(prefix.next_scores())
        return self._joint(self.decoder(characters[None], encoded[None])[0], torch.stack(ctc))

    def _joint(self, attention_logits: Tensor, ctc_scores: Tensor) -> Tensor:
        scores = (1 - self.ctc_share) * attention_logits.log_softmax(-1) + self.ctc_share * ctc_scores
        scores[..., BLANK] = LOWEST_SCORE
        return scores.clamp(min=LOWEST_SCORE)
