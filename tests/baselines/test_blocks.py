from dataclasses import replace
from itertools import groupby, product

import numpy as np
import pytest
import torch
from torch import nn

from baselines.blocks.conformer import Memory, RelativeAttention, sinusoids
from baselines.blocks.ctc_prefix import CtcPrefix
from baselines.blocks.hybrid_head import HybridHead
from baselines.blocks.lip_encoder import LipEncoder
from baselines.blocks.vocabulary import BLANK, BOUNDARY, UNKNOWN, Vocabulary
from baselines.dysarthria.audio_frontends import StackedFilterbanks
from baselines.dysarthria.streams import aligned
from baselines.lip_reader.settings import TINY
from baselines.training.recognition import HybridLoss


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("prefix", [(), (2,), (2, 2), (3, 2), (2, 3, 3)])
def test_ctc_prefix_scores_equal_a_sum_over_every_path(prefix):
    logits = torch.randn(5, 4, dtype=torch.float64)
    logits[:, BOUNDARY] = -200
    probabilities, expected = logits.softmax(-1).numpy(), np.zeros(4)
    for path in product((BLANK, 2, 3), repeat=5):
        spelt = (*(symbol for symbol, _ in groupby(path) if symbol != BLANK), BOUNDARY)
        if spelt[: len(prefix)] == prefix:
            expected[spelt[len(prefix)]] += probabilities[range(5), path].prod()
    scorer = CtcPrefix(logits.log_softmax(-1))
    for character in prefix:
        scorer.append(character)
    assert scorer.next_scores().exp().numpy() == pytest.approx(expected / expected.sum(), abs=1e-6)


@pytest.mark.parametrize("ctc_share", [0, 0.1, 1])
def test_the_scores_for_adaptation_are_finite_and_spell_the_greedy_hypothesis(ctc_share):
    head, encoded = HybridHead(replace(TINY.network, ctc_share=ctc_share)).eval(), torch.randn(6, 48)
    scores = head.scores_along(characters := head.greedy(encoded), encoded)
    assert len(characters) > 0
    assert torch.equal(scores[:-1].argmax(-1), characters)
    scores.softmax(-1).square().sum().backward()
    assert scores.isfinite().all() and all(weight.grad.isfinite().all() for weight in head.parameters())


def test_the_loss_is_a_tenth_of_ctc_plus_the_cross_entropy():
    """With uniform outputs over C classes: a character has 3 paths in 2 frames, and no text 1 in 1 frame."""
    head, classes = HybridHead(TINY.network), TINY.network.classes
    for parameter in (*head.ctc.parameters(), *head.decoder.output.parameters()):
        nn.init.zeros_(parameter)
    lengths = {"video_lengths": torch.tensor([2, 1]), "text_lengths": torch.tensor([1, 0])}
    loss = HybridLoss().of(head, torch.randn(2, 2, 48), torch.tensor([[5], [BLANK]]), lengths)
    ctc, attention = -np.log(3 / classes**2) + np.log(classes), (2 + 1) * np.log(classes)
    assert loss.item() == pytest.approx((0.1 * ctc + attention) / 2)


def test_attention_joins_the_memory_to_the_keys_and_values():
    attention, frames, memory = RelativeAttention(4, 1), torch.randn(3, 4), Memory(*torch.randn(2, 5, 4))
    nn.init.normal_(attention.content_bias), nn.init.normal_(attention.distance_bias)
    queries, keys, values = attention.projections(frames).chunk(3, -1)
    scores = (queries + attention.content_bias[0]) @ torch.cat([keys, memory.keys]).T
    for row, column in product(range(3), repeat=2):
        distance = attention.distances(sinusoids(torch.tensor([row - column]), 4))[0]
        scores[row, column] += (queries[row] + attention.distance_bias[0, 0]) @ distance
    expected = attention.output((scores / 2).softmax(-1) @ torch.cat([values, memory.values]))
    assert torch.allclose(
        attention(frames[None], torch.ones(1, 3, dtype=bool), memory)[0], expected, atol=1e-5
    )


def test_the_lip_encoder_sees_as_far_as_it_says():
    encoder = LipEncoder((4,), 1, shrink=8, frames_behind=3, frames_ahead=1).eval()
    changed = (video := torch.randint(255, (1, 12, 96, 96))).clone()
    changed[0, 5] = 0
    assert (encoder(video) != encoder(changed)).any(-1)[0].nonzero().flatten().tolist() == [4, 5, 6, 7, 8]


def test_a_vocabulary_grows_without_moving_its_characters():
    vocabulary = Vocabulary(7)
    vocabulary.learn("汉b汉")
    vocabulary.learn("ab")
    classes = vocabulary.encode(torch.tensor([ord(character) for character in "ab汉z\0"]))
    assert classes.tolist() == [5, 3, 4, UNKNOWN, BLANK]
    assert vocabulary.decode(classes) == "ab汉"
    with pytest.raises(OverflowError, match="8"):
        vocabulary.learn("xy")


def test_a_tone_lands_in_its_mel_band():
    """1 kHz is 1,000 mel, and the 26 bands' centres lie 2,840 / 27 mel apart: the tenth is at 1,052."""
    energies = StackedFilterbanks(4).log_energies(
        torch.sin(2 * torch.pi * 1080 * torch.arange(6400) / 16_000)[None]
    )
    assert energies.shape == (1, 40, 26)
    assert set(energies.argmax(-1).flatten().tolist()) == {9}


@pytest.mark.parametrize(("samples", "frames", "expected"), [(6400, 10, 10), (6500, 7, 10), (100, 3, 3)])
def test_neither_stream_is_lost_to_the_other(samples, frames, expected):
    streams = aligned(np.zeros(samples, np.float32), np.ones((frames, 96, 96), np.uint8))
    assert (streams["audio"].shape, len(streams["video"])) == ((640 * expected,), expected)
    assert np.isfinite(streams["audio"]).all()
