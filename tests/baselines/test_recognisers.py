"""The short form of `./run bench recognisers`: two real clips, learnt, packed and adapted."""

import jiwer
import numpy as np
import pytest
import soundfile
import torch

from baselines import bundle_model
from baselines.packing import pack_runs
from baselines.registry import find_recipe
from baselines.training.clips import read_clips
from baselines.training.loop import Machine
from baselines.training.train import train
from evaluator.checkpoints.bundle_settings import read_settings
from evaluator.checkpoints.runner.adaptation import Adapter
from evaluator.checkpoints.runner.scopes import parameters_to_adapt
from evaluator.messages import Refusal
from tests.support.bundles import spoken_set
from tests.support.grid import grid_set

SCOPES = {
    "av-bilstm": ["layernorm", "feature", "encoder", "decoder", "all"],
    "av-conformer": ["layernorm", "feature", "audio_encoder", "video_encoder", "decoder", "ctc_head", "all"],
}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return grid_set(tmp_path_factory.mktemp("clips") / "grid", 2, frames=slice(15, 55))


def learnt(model, grid, folder, *overrides):
    train(model, grid, folder / "run", size="tiny", overrides=overrides, machine=Machine("cpu"))
    pack_runs([folder / "run"], folder / "bundle")
    return bundle_model.load(folder / "bundle", "cpu")


def test_the_lip_reader_learns(grid, tmp_path):
    network = learnt("lip-reader", grid, tmp_path, "training.epochs=80", "patterns.training.epochs=3")
    clips = read_clips(grid, [])
    hypotheses = [network.transcribe(**clip.read("video")) for clip in clips]
    assert jiwer.wer([clip.row["text"] for clip in clips], hypotheses) < 0.1


@pytest.mark.parametrize(("model", "epochs"), [("av-bilstm", 150), ("av-conformer", 80)])
def test_an_audio_visual_recogniser_learns_and_adapts_in_each_scope(grid, tmp_path, model, epochs):
    network, clips = learnt(model, grid, tmp_path, f"training.epochs={epochs}"), read_clips(grid, [])
    hypotheses = [network.transcribe(**clip.read("audio", "video")) for clip in clips]
    assert jiwer.cer([clip.row["text"].replace(" ", "").upper() for clip in clips], hypotheses) < 0.1

    settings = read_settings(tmp_path / "bundle").adaptation.model_dump()
    for scope in SCOPES[model]:
        # The runner fails on a scope that is empty, or that no gradient reaches.
        adapter = Adapter(network, settings | {"scope": scope, "steps": 1}, [])
        assert adapter.adapt(clips[0].read("audio", "video"))[0] == hypotheses[0]
    parts = [scope for scope in SCOPES[model] if scope not in ("layernorm", "all")]
    adapted = [
        id(each) for part in parts for each in parameters_to_adapt(network, part, settings["scopes"], [])
    ]
    outside = {id(each) for name, each in network.named_parameters() if name.startswith("fusion")}
    assert sorted([*adapted, *outside]) == sorted(map(id, network.parameters()))


@pytest.mark.parametrize(
    ("model", "overrides"),
    [
        ("lip-reader", []),
        ("lip-reader", ["network.static=joined", "network.dynamic=joined"]),
        ("av-bilstm", []),
        ("av-conformer", []),
    ],
)
def test_padding_changes_no_output(model, overrides):
    torch.manual_seed(0)
    network = find_recipe(model).of_size("tiny", overrides).network().eval()
    video, audio = torch.randint(255, (2, 9, 96, 96)), torch.randn(2, 9 * 640)
    audio[0, 5 * 640 :] = 0

    def output(clips, frames, lengths=None):
        sound = [audio[:clips, : 640 * frames]] if model.startswith("av-") else []
        return network(*sound, video[:clips, :frames], lengths)[0, :5]

    assert torch.allclose(output(2, 9, torch.tensor([5, 9])), output(1, 5), atol=1e-4)
    # Nor does it enter the batch norms' statistics. The BiLSTM's packing needs a clip of the full length.
    if model != "av-bilstm":
        network.train()
        assert torch.allclose(output(1, 9, torch.tensor([5])), output(1, 5), atol=1e-4)


def test_audio_and_video_of_other_lengths_are_refused(grid, tmp_path):
    (clip, _), short = read_clips(grid, []), grid_set(tmp_path / "short", 1, frames=slice(5))
    clip.row["video"] = short / clip.row["video"]
    with pytest.raises(Refusal, match=r'"bbaf2n", its video lasts 0\.20 s, and its audio 1\.60 s'):
        find_recipe("av-bilstm").of_size("tiny").read(clip)


def test_clips_that_would_stop_the_training_are_named_before_it(tmp_path):
    data = spoken_set(tmp_path / "data")
    soundfile.write(data / "public1.wav", np.full(8000, np.nan), 16_000, "FLOAT")
    soundfile.write(data / "public2.wav", np.ones(640), 16_000, "FLOAT")
    np.save(data / "public2.npy", np.load(data / "public2.npy")[:1])
    with pytest.raises(Refusal, match=r'(?s)"public1.wav" holds NaN.*"public2", there are under 2 frames'):
        train("av-conformer", data, tmp_path / "run", size="tiny")
