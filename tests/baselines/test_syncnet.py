"""SyncNet learns from real clips, and then checks a test set and judges a track."""

import json

import numpy as np
import pytest
import soundfile
import torch
from typer.testing import CliRunner

from avboard.cli import app
from baselines.syncnet.contrast import contrastive_loss
from baselines.syncnet.recipe import SyncNetRecipe
from baselines.training.batches import collate
from baselines.training.train import train
from evaluator.messages import Refusal
from evaluator.scoring import score
from evaluator.sync.weights import load_network
from tests.support.data import read_manifest, write_manifest
from tests.support.sync import faces_and_sound, noise_set, planted_set, random_weights

FACES = ("bbaf2n", "brbk7n", "lbax4n")
SHIFTS = (-9, -3, 0, 4, 11)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return faces_and_sound(tmp_path_factory.mktemp("grid") / "set", len(FACES))


@pytest.fixture(scope="module")
def trained(grid):
    overrides = ["training.epochs=250", "picture_jitter=0.03", "cepstral_jitter=3"]
    return train("syncnet", grid, grid.parent / "run", size="tiny", overrides=overrides)


def check(test_set, weights, *options, status=0):
    done = CliRunner().invoke(app, ["dataset", "sync", str(test_set), "--weights", str(weights), *options])
    assert done.exit_code == status, done.output
    return done


def test_the_loss_is_the_papers():
    """The true pairs are 1, 0 and 0 apart. Of the two false ones, one is 3 apart, and one past the margin."""
    lips, voice = torch.tensor([[[1.0], [9], [4]]]), torch.tensor([[[0.0], [9], [4]]])
    expected = ((1 + 0 + 0) / 3 + ((3.5 - 3) ** 2 + 0) / 2) / 2 / 2
    assert contrastive_loss(lips, voice, margin=3.5).item() == pytest.approx(expected)


def test_padding_never_reaches_the_network():
    recipe, random = SyncNetRecipe.of_size("tiny"), np.random.default_rng(0)
    sizes = {"video": (48, 48, 1), "cepstra": (4, 13)}
    examples = [{k: random.random((n, *size), np.float32) for k, size in sizes.items()} for n in (9, 40)]
    batch = collate(examples)
    batch["video"][0, 9:] = batch["cepstra"][0, 9:] = torch.nan
    assert recipe.loss(recipe.network(), batch, 0).isfinite()


def test_planted_shifts_are_found_and_other_voices_are_flagged(grid, trained, tmp_path):
    test_set = planted_set(tmp_path / "set", grid, FACES, SHIFTS)
    found = json.loads(check(test_set, trained, "--json", "--min-confidence", "6").stdout)
    clips = {clip["id"]: clip for clip in found["clips"]}
    for face in FACES:
        for shift in SHIFTS:
            assert abs(clips[f"{face}/{shift}"]["sync"]["offset"] - shift) <= 1
            assert clips[f"{face}/{shift}"]["verdict"] == ("out_of_sync" if shift else "in_sync")
        for other in set(FACES) - {face}:
            assert clips[f"{face}/{other}"]["sync"]["confidence"] < clips[f"{face}/0"]["sync"]["confidence"]
            assert clips[f"{face}/{other}"]["verdict"] == "wrong_face"


def test_the_metrics_prefer_the_targets_voice(grid, trained, tmp_path):
    def scores(rotation):
        (out := tmp_path / str(rotation)).mkdir()
        for face, voice in zip(FACES, np.roll(FACES, rotation), strict=True):
            (out / f"{face}.wav").write_bytes((grid / f"{voice}.wav").read_bytes())
        keys = ["sync_confidence", "sync_distance"]
        return score("realssa-real", grid, out, metrics=keys, judges={"syncnet": str(trained)}).metrics

    own, other = scores(0), scores(1)
    assert own["sync_confidence"] > 2 * other["sync_confidence"]
    assert own["sync_distance"] < other["sync_distance"] / 2


def test_faulty_clips_are_named_and_the_rest_are_checked(tmp_path):
    rows = read_manifest(test_set := noise_set(tmp_path / "set", (30, 30, 20, 30, 30, 30)))
    soundfile.write(test_set / "u1.wav", np.zeros(30 * 640), 16_000)
    (test_set / "u3.npy").write_text("damaged")
    del rows[4]["mixture"], rows[5]["video"]
    done = check(write_manifest(test_set, rows), random_weights(tmp_path / "weights.pt"), status=1)
    flags = [line.split()[5:] for line in done.stdout.splitlines()[1:7]]
    assert flags == [["wrong", "face"], ["silent"], ["too", "short"], *[["unreadable"]] * 3]
    assert all(cause in done.stderr for cause in ("u3.npy", '"u4" has no sound', '"u5" has no "video"'))


def test_training_names_the_clips_that_it_cannot_use(tmp_path):
    with pytest.raises(Refusal, match='"u1", there are under 7 frames'):
        train("syncnet", noise_set(tmp_path / "set", (30, 6)), tmp_path / "run", size="tiny")


def test_the_released_shape_is_fine_tuned_from_a_file_without_batch_counters(tmp_path):
    start = torch.load(path := random_weights(tmp_path / "syncnet_v2.model", "released"))
    torch.save({name: tensor for name, tensor in start.items() if tensor.ndim}, path)
    overrides = ["network.shape=released", "training.epochs=1", "training.schedule=constant"]
    data = noise_set(tmp_path / "set", (8,), "face")
    network = load_network(train("syncnet", data, tmp_path / "run", overrides=overrides, start_from=path))
    # Adam's first step is as long as the learning rate.
    moved = (network.netcnnlip[0].weight - start["netcnnlip.0.weight"]).abs().max()
    assert moved.item() == pytest.approx(1e-3, rel=0.01)
