import runpy
import tomllib

import numpy as np
import pytest

torch = pytest.importorskip("torch")

AUDIO = np.random.default_rng(0).uniform(-0.5, 0.5, 12_345).astype(np.float32)
VIDEO = np.random.default_rng(0).integers(0, 256, (19, 96, 96), np.uint8)


@pytest.fixture
def started(avb, tmp_path):
    def load(protocol, example="plain"):
        done = avb("init", protocol, tmp_path, "--example", example)
        assert tomllib.loads((tmp_path / "bundle.toml").read_text())["runtime"] == "default"
        if example != "plain":
            assert f"python {tmp_path}/prepare.py" in done.stdout
            runpy.run_path(str(tmp_path / "prepare.py"), run_name="__main__")
        return runpy.run_path(str(tmp_path / "model.py"))["load"](tmp_path, "cpu")

    return load


@pytest.mark.parametrize("protocol", ["lrs2-id", "cdsd-tta"])
def test_a_recogniser_takes_whichever_inputs_there_are(started, protocol):
    model = started(protocol)
    for inputs in ({"audio": AUDIO}, {"video": VIDEO}, {"audio": AUDIO, "video": VIDEO}):
        assert model.transcribe(**inputs).isalpha()


def test_the_adaptive_example_has_gradients_for_its_layer_norm(started):
    model = started("cdsd-tta")
    model.logits(audio=AUDIO).square().sum().backward()
    assert model.norm.weight.grad.any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("example", ["plain", "onnx", "pt2"])
def test_an_extractor_takes_any_length_with_or_without_video(started, example):
    model = started("realssa-sim", example)
    with torch.no_grad():
        for length, inputs in ((300, {}), (12_345, {}), (12_345, {"video": VIDEO})):
            assert np.corrcoef(model.extract(AUDIO[:length], **inputs), AUDIO[:length])[0, 1] > 0.9


@pytest.mark.parametrize(("protocol", "language"), [("lrs2-id", "en"), ("cdsd-tta", "zh")])
def test_whisper_speaks_the_protocols_language(avb, tmp_path, protocol, language):
    avb("init", protocol, tmp_path, "--example", "whisper")
    assert f'\nLANGUAGE = "{language}"\n' in (tmp_path / "model.py").read_text()


def test_nothing_is_written_over_or_for_the_wrong_protocol(avb, tmp_path):
    (tmp_path / "requirements.txt").write_text("mine")
    assert "already has requirements.txt" in avb("init", "lrs2-id", tmp_path).stderr
    assert avb("init", "lrs2-id", tmp_path / "new", "--example", "onnx").exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
