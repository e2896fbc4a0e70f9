import ast
import shutil
import sys

import pytest
import torch
from typer.testing import CliRunner

from avboard.baseline_commands import app
from baselines import bundle_model
from baselines.packing import pack, pack_runs
from baselines.registry import RECIPES, find_recipe
from baselines.training.loop import Machine
from baselines.training.train import train
from evaluator.checkpoints.bundle_settings import read_settings
from evaluator.checkpoints.options import BundleOptions
from evaluator.messages import Refusal
from evaluator.scoring import score
from tests.support.bundles import spoken_set
from tests.support.data import require


def command(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stderr if status else done.stdout


def tiny_weights(*overrides):
    return find_recipe("lip-reader").of_size("tiny", overrides).network().state_dict()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    spoken_set(folder / "data")
    for name, speaker in (("without-a", "a"), ("without-b", "b"), ("everyone", None)):
        options = {"size": "tiny", "overrides": ["training.epochs=1"], "machine": Machine("cpu")}
        train("av-bilstm", folder / "data", folder / name, leave_out=speaker, **options)
    return folder


@pytest.mark.parametrize("model", [name for name in RECIPES if find_recipe(name).protocols])
def test_a_bundle_holds_all_that_it_imports_but_torch_and_numpy(tmp_path, model):
    pack(find_recipe(model).of_size("tiny"), bundle := tmp_path / "bundle", {})
    imported = set()
    for node in (
        node for source in bundle.rglob("*.py") for node in ast.walk(ast.parse(source.read_bytes()))
    ):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imported |= {node.module} if hasattr(node, "module") else {alias.name for alias in node.names}
    absent = {name for name in imported if not (bundle / f"{name.replace('.', '/')}.py").exists()}
    assert {name.partition(".")[0] for name in absent} - sys.stdlib_module_names == {"numpy", "torch"}


def test_each_speaker_gets_the_checkpoint_that_left_them_out(runs, tmp_path):
    def characters(bundle, speaker):
        return bundle_model.load(tmp_path / bundle, "cpu", speaker).vocabulary.decode(torch.arange(256))

    command("pack", runs / "without-b", runs / "without-a", tmp_path / "two")
    assert read_settings(tmp_path / "two").per_speaker
    # Speaker a says zero, two and four, and speaker b one, three and five.
    assert (characters("two", "a"), characters("two", "b")) == ("EFHINORTV", "EFORTUWZ")
    with pytest.raises(LookupError, match="No checkpoint left out the speaker 'c'"):
        characters("two", "c")
    with pytest.raises(Refusal, match='trained on "b", and would serve them'):
        pack_runs([runs / "without-a", runs / "everyone"], tmp_path / "others")
    pack_runs([runs / "without-a", runs / "without-b", runs / "everyone"], tmp_path / "others")
    assert characters("others", "c") == "EFHINORTUVWZ"
    with pytest.raises(Refusal, match='Two runs left out "a"'):
        pack_runs([runs / "without-a"] * 2, tmp_path / "twice")


def test_runs_of_other_networks_are_not_packed_together(runs, tmp_path):
    record = shutil.copytree(runs / "without-b", tmp_path / "other") / "run.json"
    record.write_text(record.read_text().replace('"heads": 2', '"heads": 4'))
    assert "in: network.heads" in command("pack", runs / "without-a", record.parent, tmp_path / "b", status=1)


def test_an_architecture_refuses_other_weights_in_the_sandbox(runs, tmp_path):
    require(shutil.which("bwrap"), "bubblewrap")
    command("pack", "lip-reader", architecture := tmp_path / "bundle", "--size", "tiny", "--no-weights")
    torch.save(tiny_weights("network.prototypes=3"), weights := tmp_path / "best.pt")
    with pytest.raises(Refusal, match=r"prompts\.static\.bank is \[3, 16\] and should be \[2, 16\]"):
        score("lrs2-id", runs / "data", weights, bundle=BundleOptions(architecture=architecture))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: tiny_weights("network.classes=70"), "vocabulary.code_points is [70] and should be [64]; "),
        (
            lambda weights: {f"module.{name}": tensor for name, tensor in weights.items()},
            "vocabulary.code_points [64] is missing; module.vocabulary.code_points [64] is unexpected; ",
        ),
        (lambda weights: weights | {"head.ctc.bias": torch.full([64], torch.nan)}, "first in head.ctc.bias"),
        (lambda weights: {"state_dict": weights}, "holds more than named tensors"),
        (lambda _: {0: torch.ones(1)}, "holds more than named tensors"),
        (lambda weights: weights | {"head.ctc.bias": torch.ones(64, device="meta")}, "named tensors"),
        (lambda _: torch.nn.Linear(1, 1), "holds more than named tensors"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, spoil, cause):
    torch.save(spoil(tiny_weights()), weights := tmp_path / "best.pt")
    options = "--size", "tiny", "--weights", weights
    assert cause in command("pack", "lip-reader", tmp_path / "bundle", *options, status=1)
    assert list(tmp_path.iterdir()) == [weights]


def test_the_commands_explain_their_use(runs, tmp_path):
    assert [line.split()[0] for line in command("list").splitlines()] == list(RECIPES)
    assert 'network.static = "off"\n' in command("list", "lip-reader", "--set", "network.static=off")
    assert 'lip_weights = "2027"\n' in command("list", "falcon", "--set", "lip_weights=2027")
    track = spoken_set(runs / "track", public=1, sample=1)
    assert "--split" in command("train", "syncnet", track, tmp_path / "run", "--split", "private", status=1)
    assert "Choose from: lip-reader" in command("train", "lips", runs / "data", tmp_path / "run", status=1)
    assert "not a finished run" in command("pack", runs / "data", tmp_path / "bundle", status=1)
    assert "--no-weights" in command("pack", "lip-reader", tmp_path / "bundle", status=2)
    assert "go with" in command("pack", runs / "everyone", tmp_path / "bundle", "--size", "tiny", status=2)
    assert not list(tmp_path.iterdir())
