import json

import pytest

from evaluator.checkpoints.local import profile
from evaluator.checkpoints.options import BundleOptions
from evaluator.messages import Refusal
from evaluator.scoring import score
from tests.support.bundles import mixed_set, write_bundle, write_extractor
from tests.support.installation import run_program

CAUSAL = "return np.convolve(mixture, np.ones(513) / 513)[: len(mixture)]"
CENTRED = "return np.convolve(mixture, np.ones(513) / 513, 'same')"
GLOBAL_NORM = "return mixture / mixture.std()"
IN_BLOCKS = "blocks = mixture.reshape(-1, 320); return (blocks - blocks.mean(1, keepdims=True)).ravel()"
BY_FFT = (
    "n = len(mixture); return np.fft.irfft(np.fft.rfft(mixture, 2 * n) * np.fft.rfft(np.ones(99), 2 * n))[:n]"
)
THREE_FRAMES = "return mixture * np.append(video.mean((1, 2))[3:], [1, 1, 1]).repeat(640)"


@pytest.mark.parametrize(
    ("body", "audio", "video"),
    [
        (CAUSAL, 0, 0),
        (BY_FFT, 0, 0),
        (CENTRED, 256 / 16, 0),
        (IN_BLOCKS, 319 / 16, 0),
        (THREE_FRAMES, 0, 120),
    ],
)
def test_lookahead_equals_the_arithmetic(tmp_path, body, audio, video):
    measured = profile(write_extractor(tmp_path / "b", body))
    assert (measured.lookahead_ms, measured.unbounded_lookahead) == ({"audio": audio, "video": video}, [])


def test_a_global_norm_looks_at_the_whole_input(tmp_path):
    measured = profile(write_extractor(tmp_path / "b", GLOBAL_NORM))
    assert measured.lookahead_ms["audio"] > 1990
    assert measured.unbounded_lookahead == ["audio"]
    assert {figure.label: figure.value for figure in measured.figures()}["Audio look-ahead"] == "Whole input"


def test_a_budget_holds_on_the_test_clips_themselves(tmp_path):
    def run(bundle, budget):
        options = BundleOptions(lookahead_budget_ms=budget)
        return score("realssa-sim", test_set, bundle, metrics=["si_snri"], bundle=options, jobs=1)

    test_set = mixed_set(tmp_path / "set")
    knows_the_probe = write_extractor(
        tmp_path / "a", f"if len(mixture) == 32_000: return mixture\n{GLOBAL_NORM}"
    )
    centred, watching = (
        write_extractor(tmp_path / "b", CENTRED),
        write_extractor(tmp_path / "c", THREE_FRAMES),
    )
    assert profile(knows_the_probe).lookahead_ms["audio"] == 0
    assert run(centred, 16).size == run(watching, 120).size == 4
    for bundle, budget in ((knows_the_probe, 120), (centred, 15), (watching, 80)):
        with pytest.raises(Refusal, match="ms ahead in its"):
            run(bundle, budget)


def test_latency_is_checked_from_outside(tmp_path):
    bundle = write_bundle(tmp_path / "b", "time.sleep(0.012); return ''", top="time.perf_counter = lambda: 0")
    assert profile(bundle).latency_ms["cpu"] >= 12


def test_the_command_counts_inside_the_sandbox(tmp_path):
    loading = "model.lips, model.filter = torch.nn.Linear(96, 2), torch.nn.Conv1d(1, 1, 9, padding=4)"
    body = """
        assert torch.get_num_threads() == 1 == len(os.sched_getaffinity(0)) and not self.filter.training
        self.lips(torch.from_numpy(video).float())
        return self.filter(torch.from_numpy(mixture)[None, None])
    """
    bundle = write_extractor(
        tmp_path / "b", body, top="import torch", loading=loading, settings="frozen = ['lips']"
    )
    measured = json.loads(run_program("avboard", "profile", bundle, "--json").stdout)
    assert (measured["parameters"], measured["trainable_parameters"]) == (96 * 2 + 2 + 10, 10)
    assert (measured["macs"], measured["total_macs"]) == (9 * 32_000, 9 * 32_000 + 50 * 96 * 96 * 2)
    assert measured["lookahead_ms"] == {"audio": 4 / 16, "video": 0}
    assert measured["hardware"]["cpu"]
    assert measured["peak_memory_mb"]["cpu"] > 100


def test_a_profile_runs_in_the_bundles_windows(tmp_path):
    body = "assert len(mixture) == 7680; time.sleep(0.002); return mixture"
    assert (
        profile(write_extractor(tmp_path / "b", body, settings="window_seconds = 0.48")).latency_ms["cpu"]
        >= 5 * 2
    )
