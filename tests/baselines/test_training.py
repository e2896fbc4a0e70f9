import csv
import multiprocessing
import os
import resource
import signal
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

from baselines import registry
from baselines.training.batches import Batches, collate
from baselines.training.clips import read_clips
from baselines.training.history import History
from baselines.training.loop import Machine
from baselines.training.recipe import Recipe
from baselines.training.settings import Settings, Training
from baselines.training.train import train
from evaluator.messages import Refusal
from evaluator.progress import Progress
from tests.library.test_syncnet import RunsCode
from tests.support.bundles import spoken_set


@dataclass(frozen=True)
class ToySizes:
    width: int = 4


class Toy(nn.Sequential):
    def __init__(self, sizes):
        super().__init__(
            nn.Linear(96, sizes.width), nn.BatchNorm1d(12), nn.Dropout(), nn.Linear(sizes.width, 1)
        )


class ToySettings(Settings):
    network: ToySizes = ToySizes()


class ToyRecipe(Recipe):
    """Draws from NumPy's generator and from torch's, and has buffers: a resumed run must match all."""

    network_class = Toy
    sizes = {"full": ToySettings(training=Training(epochs=4, batch_size=2, learning_rate=0.01, average=3))}

    def fields(self):
        return ["video"]

    def read(self, clip):
        return {"video": clip.read("video")["video"][:, 0].astype(np.float32) / 255}

    def augment(self, arrays, random):
        return {"video": arrays["video"] + random.random((12, 96), np.float32)}

    def loss(self, network, batch, epoch):
        return (network(batch["video"]) - 1).square().mean()


class KilledAtStep(Progress):
    def __init__(self, step):
        self.steps_left, self.stage = step, None

    def start(self, stage, total):
        self.stage = stage.label

    def advance(self, utterances):
        self.steps_left -= self.stage == "Training"
        if not self.steps_left:
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setitem(registry.RECIPES, "toy", f"{__name__}:ToyRecipe")
    return spoken_set(tmp_path / "data")


def killed_run(data, run, step, **options):
    machine = Machine("cpu", checkpoint_seconds=0, progress=KilledAtStep(step))
    child = multiprocessing.get_context("fork").Process(
        target=train, args=("toy", data, run), kwargs=options | {"machine": machine}
    )
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL


def trained(data, run, machine=None, **options):
    return torch.load(train("toy", data, run, machine=machine or Machine("cpu"), **options))


def are_equal(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("schedule", ["one_cycle", "plateau"])
def test_a_run_that_is_killed_twice_ends_with_the_same_weights(data, tmp_path, schedule):
    options = {
        "overrides": [f"training.schedule={schedule}", "training.plateau_epochs=0"],
        "validation": data,
    }
    unbroken = trained(data, tmp_path / "unbroken", **options)
    run, lines = tmp_path / "broken", []
    # Of three steps an epoch: the checkpoints are after step 4, in mid-epoch, and after step 9, at its end.
    killed_run(data, run, 5, **options)
    killed_run(data, run, 6, **options)
    assert not run.exists()
    assert are_equal(trained(data, run, Machine("cpu", jobs=2, say=lines.append), **options), unbroken)
    assert "Resuming at step 9 of 12." in lines
    assert (run / "losses.csv").read_text() == (tmp_path / "unbroken/losses.csv").read_text()
    assert sorted(path.name for path in run.iterdir()) == ["losses.csv", "run.json", "weights.pt"]


@pytest.mark.parametrize("setting", ["seed=1", "precision=bfloat16", "weight_decay=1", "gradient_norm=1e-9"])
def test_a_setting_changes_the_weights(data, tmp_path, setting):
    assert not are_equal(
        trained(data, tmp_path / "a"), trained(data, tmp_path / "b", overrides=[f"training.{setting}"])
    )


def test_a_run_resumes_only_as_it_began_and_is_never_overwritten(data, tmp_path):
    killed_run(data, run := tmp_path / "run", 3)
    with pytest.raises(Refusal, match=r"begun otherwise, in: training\.epochs, left_out\."):
        trained(data, run, overrides=["training.epochs=5"], leave_out="a")
    (checkpoint,) = tmp_path.glob("run.unfinished/**/step-*")
    for part in checkpoint.iterdir():
        whole = part.read_bytes()
        torch.save(RunsCode(tmp_path / "ran"), part)
        # Accelerate passes over its generators' states, which each step seeds anew.
        if not part.name.startswith("random_states"):
            with pytest.raises(Refusal, match="Cannot resume from"):
                trained(data, run)
            part.write_bytes(whole)
    trained(data, run)
    with pytest.raises(Refusal, match="never overwritten"):
        trained(data, run)
    assert not (tmp_path / "ran").exists()


def test_a_full_disk_is_named_and_the_run_goes_on_later(data, tmp_path):
    killed_run(data, run := tmp_path / "run", 3)
    limits, lines = resource.getrlimit(resource.RLIMIT_FSIZE), []
    with pytest.raises(Refusal, match="If the disk is full"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            trained(data, run, Machine("cpu", checkpoint_seconds=0))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    trained(data, run, Machine("cpu", say=lines.append))
    assert "Resuming at step 2 of 12." in lines


@pytest.mark.parametrize("what", ["loss", "gradient"])
def test_a_run_that_diverges_gives_up_its_last_sound_weights(data, tmp_path, monkeypatch, what):
    steady = ["training.schedule=constant", "training.gradient_norm=0"]
    two_epochs, loss = (
        trained(data, tmp_path / "two", overrides=[*steady, "training.epochs=2"]),
        ToyRecipe.loss,
    )

    def diverging(recipe, network, batch, epoch):
        value = loss(recipe, network, batch, epoch)
        if epoch < 2.5:
            return value
        return value * torch.nan if what == "loss" else (value * 0).sqrt()

    monkeypatch.setattr(ToyRecipe, "loss", diverging)
    with pytest.raises(Refusal, match=rf"The {what} is nan in epoch 3.*before-divergence\.pt"):
        trained(data, tmp_path / "run", overrides=steady)
    assert are_equal(torch.load(tmp_path / "run.unfinished/before-divergence.pt"), two_epochs)


def test_a_test_sets_splits_are_learnt_only_when_named(data, tmp_path):
    track = spoken_set(tmp_path / "track", public=2, private=2, sample=2)
    for sets in ({"data": track}, {"data": data, "validation": track}):
        with pytest.raises(Refusal, match=r"splits: private, public, sample\..*--split"):
            trained(run=tmp_path / "run", **sets)
    with pytest.raises(Refusal, match="splits: private"):
        trained(spoken_set(tmp_path / "private", public=0, private=2), tmp_path / "run")
    for secret in track.glob("p*.npy"):
        secret.write_bytes(b"never read")
    assert trained(track, tmp_path / "run", splits=["sample"], validation=track)


def test_a_clip_that_goes_bad_during_a_run_is_named(data):
    (data / "public3.npy").unlink()
    batches = Batches(ToyRecipe.of_size("full"), read_clips(data, []), [12] * 6, 2, True)
    with pytest.raises(Refusal, match=r"^The video .*public3\.npy"):
        list(batches.load(0, batches.plan(0)))


def test_clips_stay_in_memory_only_up_to_a_limit(data, monkeypatch):
    monkeypatch.setattr("baselines.training.batches.MOST_BYTES_KEPT", 2.5 * 12 * 96 * 4)
    recipe = ToyRecipe.of_size("full", ["training.in_memory=true"])
    batches = Batches(recipe, read_clips(data, []), [12] * 6, 1, True)
    assert [batches.read(row) is batches.read(row) for row in range(6)] == [True] * 2 + [False] * 4


def test_a_speaker_who_is_left_out_has_no_effect(data, tmp_path):
    first = trained(data, tmp_path / "first", leave_out="a", validation=data)
    for number in (0, 2, 4):
        (data / f"public{number}.npy").write_bytes(b"never read")
    assert are_equal(trained(data, tmp_path / "second", leave_out="a", validation=data), first)
    with pytest.raises(Refusal, match=r"(?s)faults \(3\).*public0\.npy.*public2\.npy.*public4\.npy"):
        trained(data, tmp_path / "third", leave_out="b")
    assert not list(tmp_path.glob("third*"))


def test_fine_tuning_starts_from_the_given_weights(data, tmp_path):
    first = trained(data, tmp_path / "first")
    slow = ["training.learning_rate=1e-12", "training.seed=1"]
    second = trained(data, tmp_path / "second", start_from=tmp_path / "first", overrides=slow)
    assert torch.allclose(second["0.weight"], first["0.weight"])


def test_a_speaker_cannot_be_left_out_of_weights_that_heard_them(data, tmp_path):
    trained(data, start := tmp_path / "without-a", leave_out="a")
    with pytest.raises(Refusal, match='was trained on "b", who is to be left out'):
        trained(data, tmp_path / "run", leave_out="b", start_from=start)
    trained(data, tmp_path / "again", leave_out="a", start_from=start)
    trained(spoken_set(tmp_path / "other-corpus", 4), tmp_path / "run", leave_out="b", start_from=start)


def test_patience_stops_the_run(data, tmp_path):
    trained(data, tmp_path / "run", overrides=["training.epochs=100", "training.patience=2"])
    losses = [float(row["training"]) for row in csv.DictReader((tmp_path / "run/losses.csv").open())]
    assert len(losses) < 100
    assert losses[-3] == min(losses)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"overrides": ["network.depth=3"]}, r'"network.depth" is not a setting.*network\.width, training'),
        ({"overrides": ["training=3"]}, "is not a setting"),
        ({"overrides": ["training.epochs"]}, "has no value"),
        ({"overrides": ["training.epochs=0"]}, r"training\.epochs: It must be greater than 0"),
        ({"overrides": ["network.width=wide"]}, "whole number"),
        ({"overrides": ["training.longest_seconds=0.2"]}, r"No clip is shorter than 0\.2 s"),
        ({"overrides": ["training.learning_rate=1e30"]}, "The (loss|gradient) is (inf|nan)"),
        ({"overrides": [f"network.width={2**50}"]}, "Cannot build the network"),
        ({"size": "huge"}, 'no size "huge"'),
        ({"leave_out": "c"}, 'no speaker "c" to leave out. It has: "a", "b"'),
    ],
)
def test_a_refused_run_leaves_nothing(data, tmp_path, options, cause):
    with pytest.raises(Refusal, match=cause):
        trained(data, tmp_path / "run", **options)
    assert list(tmp_path.iterdir()) == [data]


def test_batches_follow_the_curriculum_and_the_limits():
    frames = np.array([30, 99, 100, 250, 599, 600, 30, 40, 300])
    limits = ["batch_size=3", "batch_frames=500", "short_epochs=2", "longest_seconds=24"]
    batches = Batches(
        ToyRecipe.of_size("full", [f"training.{limit}" for limit in limits]), [], frames, 1, True
    )

    def lengths(epoch):
        return sorted(frames[rows].tolist() for rows in batches.plan(epoch))

    assert lengths(1) == [[30, 30, 40], [99]]
    assert lengths(2) == [[30, 30, 40], [99, 100], [250], [300], [599]]
    assert batches.plan(2) != batches.plan(3)


def test_examples_are_padded_on_every_axis():
    batch = collate([{"x": np.ones((1, 2)), "y": np.array(3)}, {"x": np.ones((2, 1)), "y": np.array(4)}])
    assert {name: values.tolist() for name, values in batch.items()} == {
        "x": [[[1, 1], [0, 0]], [[1, 0], [1, 0]]],
        "x_lengths": [1, 2],
        "y": [3, 4],
    }


@pytest.mark.parametrize(
    ("settings", "mean"),
    [
        ({"keep": "last"}, (3 + 4) / 2),
        ({"keep": "best"}, 1),
        ({"keep": "best", "short_epochs": 1}, (2 + 3) / 2),
    ],
)
def test_the_result_is_the_mean_of_the_chosen_epochs(settings, mean):
    history, network = History(Training(average=2, **settings)), nn.BatchNorm1d(1)
    for epoch, loss in enumerate([1, 9, 2, 3, 8]):
        network.running_mean.fill_(epoch)
        history.batch_losses.append(0)
        history.end_epoch(network, loss)
    assert history.result()["running_mean"].item() == mean
