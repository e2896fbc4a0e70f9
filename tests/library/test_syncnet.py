"""SyncNet's features, network and weights, and the sync metrics."""

import os
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
import python_speech_features
import soundfile
import torch
from torch.nn import functional

from evaluator.judges import load_syncnet
from evaluator.judges.syncnet import SyncJudge
from evaluator.judges.torch_runtime import infer_each
from evaluator.messages import Refusal
from evaluator.scoring import score
from evaluator.sync.inputs import read_pictures, read_speech
from evaluator.sync.mfcc import mfcc
from evaluator.sync.network import PAPER, RELEASED, TINY, SyncNet
from evaluator.sync.offsets import find_sync
from evaluator.sync.weights import load_network
from tests.library.test_video import write_video
from tests.support.audio import write_outputs
from tests.support.data import read_manifest, write_manifest
from tests.support.judges import awkward_clips, utterances
from tests.support.sync import noise_set, random_weights

KEYS = ["sync_confidence", "sync_distance"]
# The released network, by each convolution's place: its weight's size, stride, padding, and pooling.
RELEASED_LAYERS = {
    "aud": {
        0: ((64, 1, 3, 3), 1, 1, None),
        4: ((192, 64, 3, 3), 1, 1, (3, (1, 2))),
        8: ((384, 192, 3, 3), 1, 1, None),
        11: ((256, 384, 3, 3), 1, 1, None),
        14: ((256, 256, 3, 3), 1, 1, (3, 2)),
        18: ((512, 256, 5, 4), 1, 0, None),
    },
    "lip": {
        0: ((96, 15, 7, 7), 2, 0, (3, 2)),
        4: ((256, 96, 5, 5), 2, 1, (3, 2, 1)),
        8: ((256, 256, 3, 3), 1, 1, None),
        11: ((256, 256, 3, 3), 1, 1, None),
        14: ((256, 256, 3, 3), 1, 1, (3, 2)),
        18: ((512, 256, 6, 6), 1, 0, None),
    },
}
NORM = ("running_mean", "running_var", "weight", "bias")


def released_weights():
    generator, weights = torch.Generator().manual_seed(0), {}

    def add(name, size, norm=None):
        weights[f"{name}.weight"] = torch.randn(size, generator=generator) / np.prod(size[1:]) ** 0.5
        weights[f"{name}.bias"] = torch.randn(size[0], generator=generator) / 10
        for part in NORM if norm else ():
            lowest = -0.5 if part in ("running_mean", "bias") else 0.5
            weights[f"{norm}.{part}"] = lowest + torch.rand(size[0], generator=generator)

    for stream, layers in RELEASED_LAYERS.items():
        for place, ((out, in_, *kernel), *_) in layers.items():
            time = () if stream == "aud" else (1 if place else 5,)
            size = (out, in_ // max(time, default=1), *time, *kernel)
            add(f"netcnn{stream}.{place}", size, f"netcnn{stream}.{place + 1}")
        add(f"netfc{stream}.0", (512, 512), f"netfc{stream}.1")
        add(f"netfc{stream}.3", (1024, 512))
    return weights


def plain_stream(weights, stream, maps):
    """Each window by itself, with its frames as channels."""

    def normed(name, maps):
        return functional.batch_norm(maps, *(weights[f"{name}.{part}"] for part in NORM)).relu()

    def linear(name, vectors):
        return vectors @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    for place, (size, stride, padding, pool) in RELEASED_LAYERS[stream].items():
        weight, bias = (weights[f"netcnn{stream}.{place}.{part}"] for part in ("weight", "bias"))
        maps = functional.conv2d(maps, weight.view(size), bias, stride, padding)
        maps = normed(f"netcnn{stream}.{place + 1}", maps)
        maps = functional.max_pool2d(maps, *pool) if pool else maps
    return linear(f"netfc{stream}.3", normed(f"netfc{stream}.1", linear(f"netfc{stream}.0", maps.flatten(1))))


@pytest.fixture
def weights(tmp_path, monkeypatch):
    monkeypatch.setenv("AVBOARD_CACHE_DIR", str(tmp_path / "cache"))
    return random_weights(tmp_path / "weights.pt")


def scored(test_set, weights, outputs=None, **options):
    """By default, the outputs are the mixtures."""
    out = test_set if outputs is None else write_outputs(test_set.parent / "out", outputs)
    judges = {"syncnet": str(weights)}
    return score("realssa-real", test_set, out, metrics=KEYS, judges=judges, utterances=True, **options)


def test_mfccs_equal_python_speech_features():
    speech = utterances(1)[0]
    for clip in (speech, speech[:400], speech[:401], speech[:560], np.zeros(999), *awkward_clips()):
        expected = python_speech_features.mfcc(clip.astype(float) * 2**15).T
        np.testing.assert_allclose(mfcc(clip), expected, rtol=1e-6, atol=1e-6)


def test_the_shapes_have_their_published_sizes():
    with torch.device("meta"):
        released, paper = SyncNet(RELEASED), SyncNet(PAPER)
        assert paper.embed_lips(torch.empty(2, 5, 120, 120, 1)).shape == (2, 1, 256)
        assert paper.embed_voice(torch.empty(2, 13, 20)).shape == (2, 1, 256)
    assert sum(parameter.numel() for parameter in released.parameters()) == 13_631_616


def test_weights_in_the_released_layout_give_what_its_layers_compute(tmp_path):
    weights, random = released_weights(), np.random.default_rng(0)
    torch.save(weights, path := tmp_path / "syncnet_v2.model", _use_new_zipfile_serialization=False)
    # More windows than the judge takes at once.
    rgb = random.integers(0, 256, (23, 224, 224, 3), np.uint8)
    np.save(tmp_path / "face.npy", rgb)
    samples = random.integers(-3000, 3000, 23 * 640)
    judge = SyncJudge(path, 1)
    lips = judge.embed_lips(read_pictures(judge.shape, "face", tmp_path / "face.npy"))
    voice = judge.embed_voice(samples / 2**15)
    assert lips.shape == voice.shape == (18, 1024)

    bgr = torch.tensor(rgb).flip(-1).permute(3, 0, 1, 2).float()
    cepstra = torch.tensor(python_speech_features.mfcc(samples).T).float()
    for v in (0, 15, 16, 17):
        windows = bgr[:, v : v + 5].flatten(0, 1), cepstra[None, :, 4 * v : 4 * v + 20]
        for stream, rows, window in zip(("lip", "aud"), (lips, voice), windows, strict=True):
            expected = plain_stream(weights, stream, window[None])[0].numpy()
            errors = np.abs(rows - expected).max(axis=1) / np.abs(expected).max()
            assert errors[v] < 1e-5
            assert np.delete(errors, v).min() > 1e-3


def test_offset_confidence_and_distance_by_arithmetic():
    """Orthogonal unit vectors are √2 apart, and 1 from the padding."""
    lips = np.eye(50, dtype=np.float32)[:40]
    for lead in (-4, 0, 4):
        sync = find_sync(lips, np.roll(np.eye(50, dtype=np.float32), -lead, axis=0)[:45])
        curve = [(abs(shift) + (40 - abs(shift)) * 2**0.5 * (shift != lead)) / 40 for shift in range(-15, 16)]
        assert sync.offset == lead
        assert sync.distance == pytest.approx(abs(lead) / 40)
        assert sync.confidence == pytest.approx(sorted(curve)[15] - abs(lead) / 40)


class RunsCode:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_weights_that_do_not_fit_are_refused_before_scoring(weights, tmp_path):
    test_set, good = noise_set(tmp_path / "set"), torch.load(weights)
    for stored, cause in [
        (good | {"netfclip.0.bias": torch.zeros(7)}, r'"tiny" \(1\).*"netfclip.0.bias" \[7\] ≠ \[32\]'),
        (good | {"extra": torch.zeros(2, 3)}, r'"extra" \[2, 3\] ≠ –'),
        ({}, r'"netcnnaud.0.weight" – ≠ \[64, 1, 3, 3\]'),
        (good | {"netfclip.0.bias": torch.full([32], torch.nan)}, "NaN"),
        ({"model": good}, "other than named tensors"),
        ({"w": RunsCode(tmp_path / "ran")}, "other than named tensors"),
    ]:
        torch.save(stored, weights)
        with pytest.raises(Refusal, match=cause):
            scored(test_set, weights)
    assert not (tmp_path / "ran").exists()
    weights.write_bytes(b"PK")
    with pytest.raises(Refusal, match="damaged"):
        load_syncnet(str(weights))


def test_half_precision_weights_load(weights):
    torch.save({name: tensor.half() for name, tensor in torch.load(weights).items()}, weights)
    assert load_network(weights).embed_voice(torch.ones(1, 13, 20)).dtype == torch.float32


def test_the_metrics_are_unavailable_with_their_remedy(weights, tmp_path):
    test_set = noise_set(tmp_path / "set")

    def reason(weights):
        report = scored(test_set, weights)
        assert (report.metrics, list(report.unavailable)) == ({}, KEYS)
        return str(report.unavailable["sync_distance"])

    assert "syncnet_v2.model" in reason("") == reason(tmp_path / "gone")
    assert 'no "face"' in reason(random_weights(tmp_path / "released.pt", "released"))
    write_manifest(test_set, [{"id": "u0", "mixture": "u0.wav"}])
    assert 'no "video" or "face"' in reason(weights)


def test_only_the_reference_can_take_an_utterance_out_of_the_mean(weights, tmp_path):
    rows = read_manifest(test_set := noise_set(tmp_path / "set", (30, 30, 30, 5, 30)))
    del rows[2]["mixture"], rows[4]["video"]
    write_manifest(test_set, rows)
    sound = soundfile.read(test_set / "u0.wav")[0]
    report = scored(test_set, weights, [sound, 0 * sound, sound[: 24 * 640], 0 * sound[:3200], sound])
    heard, silent, cut_short, *undefined = report.utterances.values()
    assert heard["sync_confidence"] > 0 and heard["sync_distance"] < 100
    assert silent == cut_short == {"sync_confidence": 0, "sync_distance": 100}
    assert undefined == [dict.fromkeys(KEYS)] * 2
    assert report.metrics["sync_distance"] == pytest.approx((heard["sync_distance"] + 200) / 3)
    assert report.to_json()["judges"]["syncnet"].startswith("syncnet@")


def test_lips_are_embedded_once_for_each_video_and_judge(weights, tmp_path, monkeypatch):
    test_set, embed, calls = noise_set(tmp_path / "set", (30, 31)), SyncJudge.embed_lips, []
    monkeypatch.setattr(SyncJudge, "embed_lips", lambda *given: calls.append(1) or embed(*given))
    first = scored(test_set, weights, jobs=1).utterances
    assert (scored(test_set, weights, jobs=2).utterances, len(calls)) == (first, 2)
    np.save(test_set / "u1.npy", np.load(test_set / "u1.npy")[::-1])
    assert scored(test_set, weights).utterances["u1"] != first["u1"]
    assert len(calls) == 3
    assert scored(test_set, random_weights(weights, seed=1)).utterances["u0"] != first["u0"]
    assert len(calls) == 5
    (test_set / "u0.npy").unlink()
    with pytest.raises(Refusal, match=r"u0\.npy.* is missing"):
        scored(test_set, weights)


def test_pictures_are_not_held_in_memory(weights):
    judge, frames = SyncJudge(weights, 1), 93 * 25
    pictures = (np.zeros((TINY.pixels, TINY.pixels, 1), np.uint8) for _ in range(frames))
    tracemalloc.start()
    (lips,) = infer_each(judge.embed_lips, [pictures], 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(lips) == frames - 5
    assert peak < frames * TINY.pixels**2 / 4


def test_a_face_is_cut_at_its_centre_or_around_its_mouth(tmp_path):
    frames = np.zeros((4, 200, 300, 3), np.uint8)
    frames[:, :, 46:254, 0] = 255
    frames[:, 86:194, 96:204] = 255
    path = write_video(tmp_path / "face.mp4", frames, rate=50)
    faces, mouths = (np.stack(list(read_pictures(shape, "face", path))) for shape in (RELEASED, PAPER))
    assert (faces.shape, mouths.shape) == ((2, 224, 224, 3), (2, 120, 120, 1))
    assert np.abs(faces[:, :80].astype(int) - [0, 0, 255]).max() < 30
    assert mouths.min() > 225


@pytest.mark.parametrize(("picture_start", "sound_start"), [(0, 400), (400, 0)])
def test_a_sound_track_is_read_on_the_clock_of_its_picture(tmp_path, picture_start, sound_start):
    """A click at 0.8 s of the file."""
    samples = np.zeros((1, 16_000), np.int16)
    samples[0, 16 * (800 - sound_start)] = 2**14
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        video = container.add_stream("ffv1", rate=25, width=32, height=32)
        audio = container.add_stream("pcm_s16le", rate=16_000, layout="mono")
        sound = av.AudioFrame.from_ndarray(samples, "s16", "mono")
        sound.sample_rate, sound.time_base, sound.pts = 16_000, Fraction(1, 16_000), 16 * sound_start
        container.mux(audio.encode(sound))
        for number in range(25):
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
            frame.time_base, frame.pts = Fraction(1, 25), picture_start // 40 + number
            container.mux(video.encode(frame))
        container.mux(video.encode())
    speech, field = read_speech(tmp_path, {"id": "a", "face": "a.mkv"})
    assert (field, speech.argmax(), speech.max()) == ("face", 16 * (800 - picture_start), 0.5)
