"""Falcon's scenes and lip weights, and its way from real clips to a scored bundle."""

import shutil

import numpy as np
import pytest
import soundfile
import torch

from baselines.blocks.lip_encoder import LipEncoder
from baselines.falcon.recipe import TINY, FalconRecipe
from baselines.falcon.scenes import cropped
from baselines.packing import pack_runs
from baselines.training.clips import read_clips
from baselines.training.train import train
from evaluator.datasets.simulation.running import simulate
from evaluator.messages import Refusal
from evaluator.scoring import score
from tests.support.data import read_manifest, require, shared_data, write_manifest
from tests.support.grid import grid_set
from tests.support.two_speakers import paired_scenes

SCENE = "bbaf2n-brbk7n"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return grid_set(tmp_path_factory.mktemp("falcon") / "clips", 2, slice(25, 45))


@pytest.fixture
def scenes(clips, tmp_path):
    return paired_scenes(tmp_path / "scenes", clips)


def trained(scenes, run, *settings, epochs=1, **options):
    overrides = [f"training.epochs={epochs}", *settings]
    return torch.load(train("falcon", scenes, run, size="tiny", overrides=overrides, **options))


def under(prefix, weights):
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def test_its_bundle_extracts_whichever_speaker_it_is_shown(scenes, tmp_path):
    require(shutil.which("bwrap"), "bubblewrap")
    trained(scenes, tmp_path / "run", epochs=50)
    pack_runs([tmp_path / "run"], tmp_path / "bundle")
    report = score("realssa-sim", scenes, tmp_path / "bundle", metrics=["si_snri"], utterances=True)
    assert len({row["mixture"] for row in read_manifest(scenes)}) == 1
    first, second = (row["si_snri"] for row in report.to_json()["utterances"])
    assert min(first, second) > 5


def test_it_reads_the_simulators_near_speakers(clips, tmp_path):
    others, noises = shared_data("data/librispeech-audio"), shared_data("data/noise")
    rows = list({row["speaker"]: row for row in read_manifest(others)}.values())[:5]
    write_manifest(few := tmp_path / "others", [row | {"audio": f"{n}.flac"} for n, row in enumerate(rows)])
    for number, row in enumerate(rows):
        shutil.copyfile(others / row["audio"], few / f"{number}.flac")
    simulate(
        clips, noises, out := tmp_path / "out", interferers=few, scenarios=["small_meeting"], seed=1, jobs=1
    )
    for clip in read_clips(out, ()):
        scene = FalconRecipe(TINY).read(clip)
        assert len(scene["near"]) == clip.row["near_speakers"]
        if not clip.row["events"]:
            noise = scene["mixture"] - scene["target"] - scene["near"].sum(0)
            assert 10 * np.log10(scene["target"].var() / noise.var()) == pytest.approx(
                clip.row["snr"], abs=0.1
            )


def test_a_crop_keeps_sound_and_video_in_step():
    clock = np.arange(640 * 9 + 100) // 640
    scene = {"mixture": clock, "target": clock, "near": clock[None], "video": np.arange(10)}
    crops = [cropped(scene, 5, np.random.default_rng(seed)) for seed in range(40)]
    assert {crop["video"][0] for crop in crops} == set(range(5))
    for crop in crops:
        for sound in (crop["mixture"], crop["target"], crop["near"][0]):
            assert sound.tolist() == crop["video"].repeat(640).tolist()
    assert cropped(scene, 50, np.random.default_rng(0))["mixture"].tolist() == clock.tolist()


@pytest.mark.parametrize(
    ("name", "samples", "cause"),
    [
        (f"near/{SCENE}-1.flac", np.full(100, 0.1), "has 100 samples, and the mixture 12800"),
        ("bbaf2n.wav", np.zeros(12800), "target is silent"),
        ("bbaf2n.wav", np.full(12800, np.nan), "holds NaN"),
    ],
)
def test_a_faulty_sound_is_named(scenes, tmp_path, name, samples, cause):
    soundfile.write(scenes / name, samples, 16_000, "FLOAT" if name.endswith("wav") else None)
    with pytest.raises(Refusal, match=f"{SCENE}.*{cause}"):
        trained(scenes, tmp_path / "run")


def test_a_video_of_another_length_is_named(scenes, tmp_path):
    np.save(scenes / "bbaf2n.npy", np.zeros((50, 96, 96), np.uint8))
    with pytest.raises(Refusal, match=rf"{SCENE}.*lasts 2\.00 s, and its mixture 0\.80 s"):
        trained(scenes, tmp_path / "run")


def test_only_the_contrastive_loss_needs_near_speakers(scenes, tmp_path):
    shutil.rmtree(scenes / "near")
    first, second = read_manifest(scenes)
    write_manifest(scenes, [first, second | {"near_speakers": None}])
    with pytest.raises(Refusal, match=r'(?s)-1\.flac" is missing.*"near_speakers".*contrast\.weight=0'):
        trained(scenes, tmp_path / "run")
    assert trained(scenes, tmp_path / "run", "contrast.weight=0", validation=scenes)


@pytest.mark.parametrize("prefix", ["", "frontend.video."])
def test_lip_weights_are_loaded_and_stay_as_they_are(scenes, tmp_path, prefix):
    torch.manual_seed(1)
    lips, videos = TINY.network.lip_encoder(), [torch.tensor(np.load(path)) for path in scenes.glob("*.npy")]
    lips(torch.stack(videos))
    others = {"decoder.weight": torch.ones(1)} if prefix else {}
    torch.save(others | lips.state_dict(prefix=prefix), tmp_path / "lips.pt")
    weights = trained(scenes, tmp_path / "run", f"lip_weights={tmp_path / 'lips.pt'}")
    torch.testing.assert_close(under("lips.", weights), dict(lips.state_dict()), rtol=0, atol=0)
    torch.testing.assert_close(weights["cue.mean"], lips.eval()(torch.stack(videos)).mean((0, 1)))

    again = trained(scenes, tmp_path / "again", "lip_weights=", start_from=tmp_path / "run")
    torch.testing.assert_close(under("lips.", again), under("lips.", weights), rtol=0, atol=0)


def test_lip_weights_that_are_absent_or_do_not_fit_are_refused(scenes, tmp_path):
    with pytest.raises(Refusal, match="lip_weights=PATH"):
        train("falcon", scenes, tmp_path / "run")
    torch.save(LipEncoder((4, 8), 1).state_dict(prefix="lips."), tmp_path / "lips.pt")
    with pytest.raises(Refusal, match=r"motion\.weight is \[4, 1, 5, 7, 7\] and should be \[8, 1, 5, 7, 7\]"):
        trained(scenes, tmp_path / "run", f"lip_weights={tmp_path / 'lips.pt'}")
    assert not list(tmp_path.glob("run*"))
