"""Falcon's network and losses."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torchmetrics.functional.audio import signal_noise_ratio

from baselines.falcon.audio import AudioCodec, complex_product
from baselines.falcon.contrast import contrastive_loss
from baselines.falcon.network import Falcon
from baselines.falcon.recipe import FULL, TINY, Contrast, FalconRecipe
from baselines.training.batches import collate
from evaluator.checkpoints import lookahead
from evaluator.checkpoints.runner.costs import count_macs, count_parameters
from evaluator.messages import Refusal


@pytest.fixture
def network():
    torch.manual_seed(0)
    return Falcon(TINY.network).eval()


def noise(seed=0, frames=12, samples=None):
    random = np.random.default_rng(seed)
    return {
        "mixture": random.uniform(-0.1, 0.1, samples or 640 * frames).astype(np.float32),
        "video": random.integers(0, 256, (frames, 96, 96), np.uint8),
    }


def scene(seed, frames, near_speakers):
    target, *near = (noise(10 * seed + n, frames)["mixture"] for n in range(1 + near_speakers))
    near = np.array(near, np.float32).reshape(near_speakers, len(target))
    return noise(seed, frames) | {"mixture": target + near.sum(0), "target": target, "near": near}


def test_the_full_size_is_the_papers():
    network, frozen = Falcon(FULL.network).eval(), FalconRecipe(FULL).bundle_settings()["frozen"]
    counts = count_parameters(network, frozen)
    assert counts["trainable_parameters"] == pytest.approx(0.5e6, rel=0.2)
    assert counts["parameters"] == pytest.approx(11.72e6, rel=0.01)
    macs = count_macs(network, lambda: network.extract(**noise(frames=50)), frozen)["macs"]
    assert macs == pytest.approx(10.6e9, rel=0.2)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    # One window of 16 ms. Two frames of 40 ms, and half a window.
    [("mixture", 14, 16), ("video", 80, 88)],
)
def test_it_looks_ahead_only_by_its_window_and_its_lip_encoder(name, least, most):
    torch.manual_seed(0)
    network = Falcon(replace(TINY.network, hop=FULL.network.hop, kernel=FULL.network.kernel)).eval()
    network.cue.calibrate(network.lips(torch.tensor(noise()["video"][None]))[0])
    found = lookahead.measure(lambda inputs: network.extract(**inputs).numpy(), noise(0), noise(1), name)
    assert least <= found.milliseconds <= most


def test_each_block_runs_once_at_its_own_resolution(network):
    grids = []
    for block in network.separator.blocks:
        block.register_forward_hook(lambda _, __, output: grids.append(output.shape[1:3]))
    network.extract(**noise(samples=320 * 32))
    assert grids == [(5, 41), (9, 81), (17, 161), (33, 321)]


@pytest.mark.parametrize(("samples", "frames"), [(1, 1), (319, 1), (6399, 2), (700, 12)])
def test_any_lengths_give_the_mixtures(network, samples, frames):
    output = network.extract(**noise(frames=frames, samples=samples))
    assert output.shape == (samples,)
    assert output.abs().max() < 1


def test_the_output_follows_the_mixtures_level(network):
    inputs = noise()
    output = network.extract(**inputs)
    for gain in (0, 0.01, 10):
        scaled = network.extract(gain * inputs["mixture"], inputs["video"])
        torch.testing.assert_close(scaled, gain * output, rtol=0, atol=1e-3 * gain * output.abs().max())


def test_the_codec_can_return_its_input():
    codec, samples = AudioCodec(128, 2), torch.tensor(noise(samples=1023)["mixture"][None])
    with torch.no_grad():
        for layer in (codec.encoder, codec.decoder):
            layer.weight.zero_()[:, :2, -1, 1] = torch.eye(2)
    torch.testing.assert_close(codec.decode(codec.encode(samples), 1023), samples)


def test_the_mask_is_complex():
    # (1 + 2i)(3 + 4i) and i × i.
    product = complex_product(torch.tensor([1.0, 2, 0, 1]), torch.tensor([3.0, 4, 0, 1]))
    assert product.tolist() == [-5, 10, -1, 0]


@pytest.mark.parametrize(
    ("is_present", "sharpness", "push"),
    [
        ([True, True, True], 0, (0.5 + 0.3 + 0) / 3),
        ([True, True, True], 1, (0.5 * math.e + 0.3 * math.e**0.8) / (math.e + math.e**0.8 + 1)),
        ([False, True, False], 1, 0.3),
        ([False, False, False], 1, 0),
    ],
)
def test_the_contrastive_loss(is_present, sharpness, push):
    # The cosines are 0.6 for the positive, and 1, 0.8 and 0 for the negatives.
    query, positive = torch.tensor([[2.0, 0]], requires_grad=True), torch.tensor([[3.0, 4]])
    negatives = torch.tensor([[[7.0, 0], [4, 3], [0, 1]]])
    loss = contrastive_loss(query, positive, negatives, torch.tensor([is_present]), 0.5, sharpness)
    assert loss.item() == pytest.approx(0.4 + push)
    assert torch.autograd.grad(loss, query)[0].isfinite().all()


def test_the_inverse_temperature_rises_from_0_to_1():
    assert [Contrast().sharpness(epoch) for epoch in (0, 250, 1000, 2000)] == [0, 0.25, 1, 1]
    assert Contrast(annealing_epochs=0).sharpness(0) == 1


def test_without_contrast_the_loss_is_the_negative_snr(network):
    batch = collate([scene(0, 6, 1)])
    snr = signal_noise_ratio(network(batch["mixture"], batch["video"])[0], batch["target"])
    loss = FalconRecipe.of_size("tiny", ["contrast.weight=0"]).loss(network, batch, 0)
    assert loss.item() == pytest.approx(-snr.item(), abs=1e-3)


def test_only_audible_near_speakers_are_negatives(network):
    recipe, example = FalconRecipe(TINY), scene(0, 6, 1)
    heard, silent, none = (
        recipe.loss(network, collate([example | {"near": near}]), 0).item()
        for near in (example["near"], 0 * example["near"], example["near"][:0])
    )
    # Untrained embeddings are all alike, so a negative costs nearly 1 − margin.
    assert heard - silent == pytest.approx(0.5, abs=0.1)
    assert silent == none


def test_a_batchs_padding_does_not_change_its_loss(network):
    recipe, scenes = FalconRecipe(TINY), [scene(0, 6, 3), scene(1, 12, 1), scene(2, 8, 0)]
    apart = [recipe.loss(network, collate([each]), 45).item() for each in scenes]
    assert recipe.loss(network, collate(scenes), 45).item() == pytest.approx(np.mean(apart), abs=1e-3)


@pytest.mark.parametrize("is_mixed_precision", [False, True])
def test_all_but_the_lip_encoder_learns_even_from_a_silent_stretch(network, is_mixed_precision):
    lips = {name: tensor.clone() for name, tensor in network.lips.state_dict().items()}
    silent = {name: 0 * array for name, array in scene(1, 6, 1).items()}
    with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed_precision):
        FalconRecipe(TINY).loss(network.train(), collate([scene(0, 6, 2), silent]), 0).backward()
    for name, parameter in network.named_parameters():
        if name.startswith("lips."):
            assert parameter.grad is None
        else:
            assert parameter.grad.isfinite().all() and parameter.grad.any(), name
    torch.testing.assert_close(network.lips.state_dict(), lips)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("channels=15", "must be even"),
        ("kernel=4", "must be odd"),
        ("heads=3", "must divide"),
        ("time_units=[8]", "equally long"),
        ("time_units=[]", "at least 1"),
        ("hop=0", "at least 1"),
        ("lip_shrink=89", "at most 88"),
    ],
)
def test_impossible_sizes_are_refused(setting, cause):
    with pytest.raises(Refusal, match=cause):
        FalconRecipe.of_size("tiny", [f"network.{setting}"])
