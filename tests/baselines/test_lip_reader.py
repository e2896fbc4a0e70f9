import json

import numpy as np
import pytest
import torch
from torch import nn

from baselines.lip_reader.banks import by_face_model, make_bank
from baselines.lip_reader.pattern_recipes import DynamicRecipe
from baselines.lip_reader.patterns import high_pass
from baselines.lip_reader.recipe import LipReaderRecipe
from baselines.lip_reader.regions import read_region
from baselines.training.clips import read_clips
from baselines.training.loop import Machine
from baselines.training.train import train
from evaluator.datasets.speakers.faces import Crop, read_faces
from evaluator.messages import Refusal
from evaluator.progress import Progress
from tests.library.test_video import write_video
from tests.support.bundles import spoken_set
from tests.support.data import write_manifest
from tests.support.grid import grid_set

BRIEFLY = ["training.epochs=1", "patterns.training.epochs=1", "patterns.region=mouth"]


def tiny(*overrides):
    torch.manual_seed(0)
    return LipReaderRecipe.of_size("tiny", overrides)


def trained(data, run, *overrides, **options):
    options |= {"size": "tiny", "overrides": [*BRIEFLY, *overrides], "machine": Machine("cpu")}
    return torch.load(train("lip-reader", data, run, **options))


def test_the_memory_prompts_add_under_half_a_percent():
    def count(*overrides):
        with torch.device("meta"):
            network = LipReaderRecipe.of_size("full", overrides).network()
        return sum(parameter.numel() for parameter in network.parameters())

    plain = count("network.static=off", "network.dynamic=off")
    assert count() - plain == 2 * (512 + 256) * 64 < 0.005 * plain


def test_static_prototypes_prompt_the_lower_half_and_dynamic_ones_the_upper():
    network, seen = tiny("network.layers=4").network(), []
    for prompt in network.prompts.values():
        prompt.bank.normal_()
    for layer in network.encoder.layers:
        layer.attention.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[2].keys))
    network(torch.zeros(1, 3, 96, 96))
    static, dynamic = (network.prompts[kind]().keys for kind in ("static", "dynamic"))
    assert torch.equal(torch.stack(seen), torch.stack([static, static, dynamic, dynamic]))


def test_the_high_pass_filter_keeps_only_what_is_fast():
    seconds = torch.arange(50)[:, None] / 25
    slow, fast = 3 + torch.sin(2 * torch.pi * 0.5 * seconds), torch.sin(2 * torch.pi * 4 * seconds)
    assert torch.allclose(high_pass(slow + fast, 1), fast, atol=1e-5)


def test_the_dynamic_loss_spoils_the_order_and_works_against_the_frames(monkeypatch):
    def gradients(*overrides):
        recipe = DynamicRecipe(tiny(*overrides).settings, "mouth", ["a", "b"])
        network, pooled = recipe.network(), []
        features = torch.randn(8, 16, requires_grad=True)
        monkeypatch.setattr(network.pattern, "frame_features", lambda *_: [features])
        monkeypatch.setattr(network.pattern, "pooled", lambda clip: pooled.append(clip) or torch.zeros(16))
        network.of_clip.bias.data = torch.tensor([0.2, 0.8]).log()
        batch = {"video": None, "video_lengths": torch.tensor([8]), "speaker": torch.tensor([1])}
        loss = recipe.loss(network, batch, 0)
        return loss, torch.autograd.grad(loss, features)[0], features, pooled, network

    loss, _, features, (natural, backwards, shuffled), _ = gradients("patterns.reversal_weight=0")
    assert loss.item() == pytest.approx(-np.log(0.8) - (np.log(0.2) + np.log(0.8)) / 2)
    assert torch.equal(natural, features) and torch.equal(backwards, features.flip(0))
    assert not torch.equal(shuffled, features) and torch.equal(shuffled.sort(0)[0], features.sort(0)[0])

    _, reversed_gradient, features, _, network = gradients("patterns.reversal_weight=1")
    plain = nn.functional.cross_entropy(
        network.of_frame(nn.functional.normalize(features)), torch.ones(8).long()
    )
    assert torch.allclose(reversed_gradient, -torch.autograd.grad(plain, features)[0])


def test_a_bank_holds_the_centres_of_speakers_and_not_of_clips():
    speakers = {"a": [0, 2, 0, 2, 1], "b": [3], "c": [100], "d": [104]}
    bank = make_bank(speakers, lambda clip: torch.tensor([float(clip)]), tiny().settings, Progress())
    assert sorted(bank.flatten().tolist()) == pytest.approx([(1 + 3) / 2, 102])


def test_faces_come_at_25_frames_a_second_from_videos_and_arrays(tmp_path):
    frames = np.full((10, 64, 80, 3), 100, np.uint8)
    write_video(tmp_path / "slow.mp4", frames, rate=10)
    np.save(tmp_path / "array.npy", frames[:, :, :64])
    write_manifest(tmp_path, [{"id": name, "face": name} for name in ("slow.mp4", "array.npy")])
    shapes = [read_region(clip, "face", 0.7)["video"].shape for clip in read_clips(tmp_path, [])]
    assert shapes == [(25, 96, 96), (10, 96, 96)]


def test_a_face_model_gives_the_mean_of_its_embeddings(tmp_path):
    from onnx import TensorProto, helper, save

    faces = helper.make_tensor_value_info("faces", TensorProto.FLOAT, [1, 3, 112, 112])
    colour = helper.make_tensor_value_info("colour", TensorProto.FLOAT, None)
    graph = helper.make_graph(
        [helper.make_node("GlobalAveragePool", ["faces"], ["colour"])], "g", [faces], [colour]
    )
    save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]),
        tmp_path / "m.onnx",
    )
    (clip,) = read_clips(grid_set(tmp_path / "grid", 1), ["face"])
    named = f"patterns.face_model={tmp_path / 'm.onnx'}"
    pattern = by_face_model(tiny(named, "network.static_width=3").settings)(clip)
    mean = np.mean(read_faces(clip.path("face"), Crop(), 5, 112)[0], axis=(0, 1, 2)) / 127.5 - 1
    assert pattern.numpy() == pytest.approx(mean / np.linalg.norm(mean), abs=1e-3)
    with pytest.raises(Refusal, match=r"--set network\.static_width=3"):
        by_face_model(tiny(named).settings)(clip)


@pytest.mark.parametrize(
    ("static", "dynamic", "parts"),
    [
        ("off", "off", set()),
        ("joined", "off", {"patterns.static"}),
        ("off", "joined", {"patterns.dynamic"}),
        ("memory", "off", {"prompts.static"}),
    ],
)
def test_the_ablations_are_settings(tmp_path, static, dynamic, parts):
    uses = f"network.static={static}", f"network.dynamic={dynamic}"
    weights = trained(spoken_set(tmp_path / "data"), tmp_path / "run", *uses, "augment=true")
    assert {
        ".".join(name.split(".")[:2]) for name in weights if name.startswith(("prompts", "patterns"))
    } == parts
    assert json.loads((tmp_path / "run/run.json").read_text())["settings"]["network"]["static"] == static
    # Two steps on the patterns, and none of the lip reader's.
    assert {weights[name].item() for name in weights if "patterns" in name and "tracked" in name} <= {2}
    assert all(weights[name].any() for name in weights if name.endswith(".bank"))


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("network.prototypes=3", "3 prototypes needs as many training speakers, and there are 2"),
        ("network.classes=10", "network.classes of at least 15"),
        ("network.heads=5", "a multiple of heads"),
        ("network.lip_channels=[]", "lip_channels must be at least 1"),
        ("network.static=both", "Use one of"),
        ("region=face", '"face" is missing'),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, override, cause):
    with pytest.raises(Refusal, match=cause):
        trained(spoken_set(tmp_path / "data"), tmp_path / "run", override)
