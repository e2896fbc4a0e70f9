import json
import os
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from evaluator.checkpoints.bundle_settings import read_settings
from evaluator.checkpoints.missing_video import CONDITIONS
from evaluator.checkpoints.options import BundleOptions
from evaluator.checkpoints.recognising import is_bundle_path
from evaluator.checkpoints.windows import in_windows
from evaluator.limits import Limits
from evaluator.messages import Refusal
from evaluator.scoring import score
from tests.support.bundles import (
    LISTENS,
    WATCHES,
    mixed_set,
    packed,
    spoken_set,
    write_bundle,
    write_extractor,
)
from tests.support.data import read_manifest
from tests.support.installation import run_program

SMOOTHS = "return np.convolve(mixture, np.ones(9) / 9, 'same')"
TIGHT = replace(Limits(), load_seconds=1, utterance_seconds=1, memory_mb=200, tmp_mb=10)


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    return spoken_set(tmp_path_factory.mktemp("spoken"))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return mixed_set(tmp_path_factory.mktemp("mixed"))


def transcribe(test_set, bundle, protocol="lrs2-id", limits=None, declarations=None, **options):
    chosen = BundleOptions(**{"inputs": ["audio", "video"]} | options)
    return score(protocol, test_set, bundle, bundle=chosen, limits=limits, declarations=declarations)


def extract(test_set, bundle, **options):
    return score(
        "realssa-sim", test_set, bundle, metrics=["si_snri"], bundle=BundleOptions(**options), jobs=1
    )


def refusal_of(scoring, *arguments, **options):
    with pytest.raises(Refusal) as caught:
        scoring(*arguments, **options)
    return caught.value.message


@pytest.mark.parametrize("form", [None, "zip", "tar", "gztar"])
def test_a_bundle_scores_in_any_packing(spoken, tmp_path, form):
    folder = write_bundle(tmp_path / "b", WATCHES, "transcribe(self, video)")
    report = score("lrs2-id", spoken, packed(folder, form) if form else folder)
    assert (report.metrics["wer"], report.metrics["reference_length"]) == (0, 6)


def test_extracted_audio_scores_as_the_same_audio_uploaded(mixed, tmp_path):
    (outputs := tmp_path / "outputs").mkdir()
    for row in read_manifest(mixed):
        mixture = soundfile.read(mixed / row["mixture"], dtype="float32")[0]
        soundfile.write(
            outputs / f"{row['id']}.wav", np.convolve(mixture, np.ones(9) / 9, "same"), 16_000, "FLOAT"
        )
    run = extract(mixed, write_extractor(tmp_path / "b", SMOOTHS + "[None, None]"))
    assert run.metrics == extract(mixed, outputs).metrics
    assert run.metrics["si_snri"] > 9  # A mean of nine samples takes 9.5 dB off white noise.


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({"method": "recognise(self, audio)"}, "no_method", "has no method transcribe"),
        ({"method": "transcribe(self, text)"}, "input_not_offered", "Take only from: audio, video"),
        ({"top": "import fairseq"}, "missing_package", "no package fairseq"),
        ({"top": "def broken(:"}, "raised", "SyntaxError"),
        ({"body": "raise ValueError('no\\x1b[2J lips')"}, "raised", "ValueError: no\\x1b[2J lips"),
        ({"body": "sys.exit(3)"}, "raised", "SystemExit: 3"),
        ({"body": "os._exit(3)"}, "crashed", "status 3"),
        ({"body": "import ctypes; ctypes.string_at(0)"}, "crashed", "SIGSEGV"),
        ({"body": "return 7"}, "not_text", "returned a int"),
        ({"body": "return 'a' * 100_001"}, "too_long", "100,000 characters"),
        ({"body": "return 'a' * 10_000_000"}, "garbled_reply", "far too large"),
        (
            {"body": "os.write(4, b'\\x05\\0\\0\\0[1,2]'); time.sleep(9)"},
            "garbled_reply",
            "could not be read",
        ),
        ({"body": "time.sleep(60)"}, "too_slow", "1 s for one utterance"),
        ({"body": "os.close(4); time.sleep(60)"}, "too_slow", "1 s for one utterance"),
        ({"loading": "time.sleep(60)"}, "too_slow", "1 s to load"),
        ({"body": "held = np.ones(10**8); time.sleep(9)"}, "out_of_memory", "200 MB"),
        ({"body": "np.ones(10**15)"}, "allocation_failed", "ran out of memory"),
        ({"body": "open('/tmp/big', 'wb').write(bytes(11 << 20))"}, "raised", "No space left"),
        ({"body": "self.calls += 1; return 'word ' * self.calls"}, "keeps_memory", "remembers earlier"),
        ({"settings": "per_speaker = true"}, "bad_settings", "no speaker label"),
        ({"settings": "runtime = 'old'"}, "unknown_runtime", "Use one of: default"),
        (
            {"settings": "[adaptation]\nstep = 3"},
            "bad_settings",
            "bundle.toml, adaptation.step: This key is unknown",
        ),
    ],
)
def test_a_faulty_bundle_fails_clearly_and_leaves_no_process(spoken, tmp_path, options, code, said):
    before = psutil.Process().children(recursive=True)
    bundle = write_bundle(tmp_path / "b", **{"body": LISTENS} | options)
    limits = TIGHT if "sleep(60)" in str(options) else replace(TIGHT, load_seconds=60, utterance_seconds=60)
    if "sleep(60)" in options.get("body", ""):
        limits = replace(limits, load_seconds=60)
    refusal = refusal_of(transcribe, spoken, bundle, limits=limits)
    assert (refusal.code, said in str(refusal)) == (code, True), refusal
    assert set(psutil.Process().children(recursive=True)) <= set(before)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("return 'text'", "not_samples"),
        ("return (mixture * 32767).astype(np.int16)", "not_samples"),
        ("return np.stack([mixture, mixture])", "not_mono"),
        ("return mixture[::2]", "wrong_length"),
        ("return mixture * np.nan", "not_finite"),
        ("return mixture.astype(float) * 1e300", "not_finite"),
        ("self.calls += 1; return mixture * self.calls", "keeps_memory"),
    ],
)
def test_faulty_audio_is_named(mixed, tmp_path, body, code):
    assert refusal_of(extract, mixed, write_extractor(tmp_path / "b", body)).code == code


@pytest.mark.parametrize("trust", [False, True])
def test_a_bundles_own_processes_end_with_it(spoken, tmp_path, trust):
    marker = f"600.{os.getpid()}{int(trust)}"
    loading = f"import subprocess; subprocess.Popen(['sleep', '{marker}'], start_new_session=True)"
    assert (
        transcribe(spoken, write_bundle(tmp_path / "b", LISTENS, loading=loading), trust=trust).metrics["wer"]
        == 0
    )
    assert not [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or ())]


def test_a_bundle_that_prints_a_lot_still_scores(spoken, tmp_path):
    logs = []
    noisy = f"print('x' * 3_000_000); os.write(1, b'\\0\\xff'); print('the end', file=sys.stderr); {LISTENS}"
    assert transcribe(spoken, write_bundle(tmp_path / "b", noisy), show_log=logs.append).metrics["wer"] == 0
    assert len(logs[0]) < 1_100_000
    assert ("left out here" in logs[0], logs[0].endswith("the end\n"), "\0" in logs[0]) == (True, True, False)


def test_seeded_randomness_and_rounding_pass_the_spot_check(mixed, tmp_path):
    rounding = "np.random.default_rng().normal(0, 1e-4, len(mixture))"
    bundle = write_extractor(tmp_path / "b", f"return mixture * np.random.uniform(1, 9) + {rounding}")
    assert extract(mixed, bundle).metrics["si_snri"] == pytest.approx(0, abs=0.01)


def test_each_split_has_a_sandbox_of_its_own_and_a_shuffled_order(tmp_path):
    logs, test_set = [], spoken_set(tmp_path / "set", public=30, private=4)
    body = f"print('heard', round(float(audio[0]) * 20) - 1); {LISTENS}"
    transcribe(test_set, write_bundle(tmp_path / "b", body, loading="print('loaded')"), show_log=logs.append)
    heard = [
        [int(line[-1]) for line in run.splitlines() if "heard" in line]
        for run in logs[0].split("loaded\n")[1:]
    ]
    assert [len(run) for run in heard] == [30, 1, 1, 4, 1, 1]
    assert (set(heard[0]), set(heard[3])) == (set(range(6)), {6, 7})
    assert heard[0] != [*range(6)] * 5


def test_a_project_folder_works_as_it_is(spoken, tmp_path):
    folder = write_bundle(tmp_path / "outer/inner", "return WORD", top="from model.words import WORD")
    for name in ("model", ".venv"):
        (folder / name).mkdir()
    (folder / "model/__init__.py").touch()
    (folder / "model/words.py").write_text("WORD = 'one'")
    (folder / ".venv/python").symlink_to(sys.executable)
    assert (
        score(
            "lrs2-id", spoken, packed(folder.parent, "gztar"), bundle=BundleOptions(inputs=["audio"])
        ).metrics["substitutions"]
        == 5
    )
    assert is_bundle_path(tmp_path / "outer.tar.gz", Limits())


def test_packages_come_first(spoken, tmp_path):
    bundle = write_bundle(tmp_path / "b", "return orjson.WORD", top="import orjson")
    (bundle / "packages").mkdir()
    (bundle / "packages/orjson.py").write_text("WORD = 'one'")
    assert transcribe(spoken, bundle).metrics["substitutions"] == 5


def test_a_checkpoint_is_loaded_for_each_speaker(spoken, tmp_path):
    options = {"loading": "model.speaker = speaker", "settings": "per_speaker = true\nadaptation.steps = 0"}
    body = f"assert self.speaker == 'ab'[(round(float(audio[0]) * 20) - 1) % 2]; {LISTENS}"
    bundle = write_bundle(tmp_path / "b", body, **options)
    report = transcribe(spoken, bundle, "cdsd-tta")
    assert (report.metrics["cer"], report.declarations) == (0, {"steps": 0, "training": "leave-one-out"})
    assert (
        refusal_of(transcribe, spoken, bundle, "cdsd-tta", declarations={"steps": 3}).code
        == "declared_step_missing"
    )


def test_adaptation_needs_logits(spoken, tmp_path):
    assert (
        refusal_of(transcribe, spoken, write_bundle(tmp_path / "b", LISTENS), "cdsd-tta").code == "no_logits"
    )


ADAPTS = """
import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.norm = torch.nn.Linear(1, 4), torch.nn.LayerNorm(4)
        self.start = self.norm.weight.detach().clone()

    def logits(self, audio):
        return self.norm(self.encoder(torch.from_numpy(audio[:5, None])))

    def decode(self, logits):
        return "one" if torch.equal(self.norm.weight, self.start) else "two"

    def transcribe(self, audio):
        return self.decode(self.logits(audio))

def load(folder, device):
    return Model()
"""


def test_the_command_sweeps_scopes(tmp_path):
    test_set = spoken_set(tmp_path / "set", public=1)
    (
        bundle := write_bundle(tmp_path / "b", "pass", settings="[adaptation]\nblank = false\nsteps = 3")
    ).joinpath("model.py").write_text(ADAPTS)
    arguments = ("score", "cdsd-tta", test_set, bundle, "--scopes", "layernorm,encoder", "--json")
    scopes = json.loads(run_program("avboard", *arguments).stdout)["scopes"]
    by_step = {name: [value for key, value in row.items() if "steps" in key] for name, row in scopes.items()}
    # ZERO is 4 edits from ONE, and 3 from TWO. Only the first scope moves the norm.
    assert by_step == {"layernorm": [100, 75, 75], "encoder": [100, 100, 100]}


def test_bare_weights_load_into_an_architecture(spoken, tmp_path):
    (weights := tmp_path / "Epoch 9.PTH").write_text("two")
    architecture = write_bundle(tmp_path / "a", "return open('weights.pt').read()")
    assert "names the file that it loads" in str(
        refusal_of(transcribe, spoken, weights, architecture=architecture)
    )
    (architecture / "bundle.toml").write_text("weights = 'weights.pt'")
    assert transcribe(spoken, weights, architecture=architecture).metrics["substitutions"] == 5
    assert refusal_of(transcribe, spoken, weights).code == "no_architecture"
    assert not (architecture / "weights.pt").exists()


def test_missing_video_gives_a_score_for_each_condition(tmp_path):
    body = "return ['zero', '', 'a b', 'a b c', 'a b c d'][int((~video.any((1, 2))).sum()) // 3]"
    bundle = write_bundle(tmp_path / "b", body, "transcribe(self, video)")
    report = transcribe(spoken_set(tmp_path / "set", public=1), bundle, missing_video=True)
    by_percent = {"25": 100, "50": 200, "75": 300}
    expected = {f"{kind}_{percent}": wer for kind in ("random", "run") for percent, wer in by_percent.items()}
    assert {name: scores["wer"] for name, scores in report.missing_video.items()} == expected | {"all": 400}


@given(st.integers(1, 200), st.sampled_from(list(CONDITIONS.values())), st.text(max_size=5))
def test_a_condition_drops_its_share_and_the_same_frames_each_time(frames, condition, id_):
    video = np.ones((frames, 2, 2), np.uint8)
    dropped = np.flatnonzero(condition.apply(video, id_)[:, 0, 0] == 0)
    assert abs(len(dropped) - frames * condition.percent / 100) <= 0.5
    assert not condition.in_one_run or (np.diff(dropped) == 1).all()
    assert (condition.apply(video, id_)[dropped] == 0).all()
    assert video.all()


@given(st.integers(1, 60_000), st.floats(0.2, 2), st.floats(0, 0.5))
def test_windows_join_into_the_whole(length, window, overlap_share):
    mixture = np.arange(length, dtype=np.float32)

    def passing_through(inputs):
        assert len(inputs["mixture"]) in (length, round(window * 25) * 640)
        assert inputs["video"][0] * 640 == inputs["mixture"][0]
        return inputs["mixture"]

    inputs = {"mixture": mixture, "video": np.arange(-(-length // 640))}
    np.testing.assert_allclose(
        in_windows(passing_through, inputs, window, overlap_share * window), mixture, 1e-6
    )


def test_a_model_gets_no_more_than_its_window(mixed, tmp_path):
    settings = "window_seconds = 0.4\noverlap_seconds = 0.08"
    bundle = write_extractor(
        tmp_path / "b", "assert (len(mixture), len(video)) == (6400, 10); return mixture", settings=settings
    )
    assert extract(mixed, bundle).metrics["si_snri"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_settings_read_as_people_type_them(tmp_path, encoding):
    text = '# 冻结视觉编码器的参数\r\nfrozen = "lips"\r\n\r\n'
    text += '[adaptation]\r\nscope = " LayerNorm"\r\nsteps = [0, 1, 3]\r\nblank = "None"\r\n'
    (tmp_path / "bundle.toml").write_bytes(text.encode(encoding))
    settings = read_settings(tmp_path)
    assert (settings.frozen, settings.adaptation.scope) == (["lips"], "layernorm")
    assert (settings.adaptation.steps, settings.adaptation.blank) == (3, None)


@pytest.mark.parametrize("member", ["../outside.py", "model.py/inner"])
def test_an_archive_cannot_place_files_where_it_likes(spoken, tmp_path, member):
    archive = packed(write_bundle(tmp_path / "b", LISTENS))
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr(f"b/{member}", "")
    assert refusal_of(transcribe, spoken, archive).code in ("unsafe_path", "unreadable")


def test_outputs_are_not_taken_for_a_bundle(mixed, tmp_path):
    (outputs := tmp_path / "outputs").mkdir()
    for number in range(600):
        (outputs / f"{number}.wav").write_bytes(b"sound")
    assert not any(is_bundle_path(packed(outputs, form), Limits()) for form in ("zip", "tar", "gztar"))


def test_a_runtime_on_the_oldest_python(spoken, tmp_path, monkeypatch):
    found = [shutil.which("python3.8"), *Path(sys.base_prefix).parent.glob("3.8.*/bin/python")]
    if not found[-1]:
        pytest.skip("Needs Python 3.8")
    monkeypatch.setenv("AVBOARD_CACHE_DIR", str(tmp_path / "cache"))
    assert "Python 3.8" in run_program("avboard", "runtime", "add", "old", "--python", found[-1]).stdout
    body = f"assert sys.version_info[:2] == (3, 8); {LISTENS}"
    bundle = write_bundle(tmp_path / "b", body, settings="runtime = 'old'")
    assert transcribe(spoken, bundle).metrics["wer"] == 0
    assert json.loads(run_program("avboard", "profile", bundle, "--json").stdout)["parameters"] is None
    assert "is taken" in run_program("avboard", "runtime", "add", "old", status=1).stderr
