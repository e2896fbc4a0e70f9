"""`avboard dataset simulate`, measured from what it makes."""

import json
import re
import shutil
import zipfile
from io import BytesIO

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import coherence, correlate, fftconvolve
from typer.testing import CliRunner

from avboard.cli import app
from benchmarks import simulation as benchmark
from evaluator.datasets.simulation import saving
from evaluator.datasets.simulation.mixing import mix, reverberate
from evaluator.datasets.simulation.responses import diffuse, impulse_responses, shoebox
from evaluator.datasets.simulation.running import simulate
from evaluator.datasets.simulation.scenarios import SCENARIOS, draw_room
from evaluator.messages import Refusal
from evaluator.readers.video import read_mouths
from tests.service.conftest import scene  # noqa: F401
from tests.service.scene import OPEN_ROUND, Entrant, ranking
from tests.support.data import read_manifest, shared_data, write_manifest

RATE = 16000
# Room, RT60, the most near speakers and the most events, from the paper's Table 2.
PAPER = {
    "small_meeting": ((4, 3, 2.5), (6, 5, 3), (0.3, 0.6), 5, 1),
    "medium_indoor": ((8, 8, 3), (15, 12, 4), (0.5, 0.9), 3, 2),
    "large_public": ((20, 15, 4), (40, 30, 8), (1, 2), 4, 3),
    "outdoor": ((50, 50, 20), (50, 50, 20), (0.05, 0.1), 4, 3),
}


def write_speech(folder, speakers="abcdef", takes=2, rate=RATE):
    """Each utterance is 0.6 s of its own white noise, so that a correlation tells where it went."""
    random, rows = np.random.default_rng(list(speakers.encode())), []
    folder.mkdir(parents=True)
    for id_ in (f"{speaker}-words{take}" for speaker in speakers for take in range(takes)):
        soundfile.write(folder / f"{id_}.wav", random.uniform(-1, 1, rate * 6 // 10), rate)
        np.save(folder / f"{id_}.npy", random.integers(256, size=(15, 96, 96), dtype=np.uint8))
        rows.append({"id": id_, "speaker": id_[0], "text": id_, "audio": f"{id_}.wav", "video": f"{id_}.npy"})
    return write_manifest(folder, rows)


@pytest.fixture
def inputs(tmp_path):
    (noises := tmp_path / "noises/Events").mkdir(parents=True)
    hiss = np.random.default_rng(0).uniform(-0.5, 0.5, (20000, 2))
    soundfile.write(noises.parent / "hiss.WAV", hiss, 44100)
    soundfile.write(noises / "click.flac", [0, 1, -1, 0.0], RATE)
    for not_sound in ("README.txt", "._hiss.wav"):
        (noises.parent / not_sound).write_text("no sound")
    return write_speech(tmp_path / "speech"), noises.parent


@pytest.fixture(scope="module")
def cast():
    shared_data("data/librispeech-audio")
    return benchmark.shared_cast(seed=1)


def run(*arguments, status=0):
    done = CliRunner().invoke(app, ["dataset", "simulate", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read(path):
    return soundfile.read(path)[0]


def record_of(folder, row):
    return json.loads((folder / "records" / f"{row['id']}.json").read_text())


@given(st.sampled_from(list(PAPER)), st.integers(0, 2**64))
@settings(max_examples=30)
def test_any_room_is_in_the_papers_ranges_and_decays_as_drawn(name, seed):
    smallest, largest, (shortest, longest), most_near, most_events = PAPER[name]
    room = draw_room(SCENARIOS[name], random := np.random.default_rng(seed))
    assert (smallest <= room.size).all() and (room.size <= largest).all() and shortest <= room.rt60 <= longest
    assert 1 <= len(room.near) <= most_near and len(room.events) <= most_events
    assert len(room.far) in (range(10, 16) if name in benchmark.FAR else [0])
    points = np.array([*room.sources, *room.microphones])
    assert (points >= 0.3).all() and (points <= room.size - 0.3).all()
    assert np.linalg.norm(room.microphones - room.microphones[0], axis=1) == pytest.approx(
        [0, 0.05, 0.1, 0.15]
    )
    del room.far[1:], room.near[1:]
    for source, response in zip(room.sources, impulse_responses(room, random), strict=True):
        assert abs(benchmark.t30_error(response[0], room.rt60)) < 10
        distance = np.linalg.norm(source - room.microphones[0])
        assert benchmark.heard_distance(response[0]) == pytest.approx(distance, abs=0.022)


@given(st.integers(1, 30000), st.lists(st.integers(1, 9000), min_size=1, max_size=3))
@settings(max_examples=20)
def test_sources_are_convolved_and_summed_as_by_scipy(length, taps):
    random = np.random.default_rng(length)
    signals = [random.standard_normal(length) for _ in taps]
    responses = [random.standard_normal((4, each), np.float32) / each**0.5 for each in taps]
    expected = np.zeros((4, length + max(taps) - 1))
    for signal, response in zip(signals, responses, strict=True):
        wet = fftconvolve(signal[None], response, axes=1)
        expected[:, : wet.shape[1]] += wet
    np.testing.assert_allclose(reverberate(signals, responses), expected, atol=1e-4)


def test_events_come_as_often_as_in_the_paper():
    random = np.random.default_rng(0)
    shares = [
        np.mean([bool(draw_room(SCENARIOS[name], random).events) for _ in range(800)]) for name in PAPER
    ]
    assert shares == pytest.approx([0.3, 0.4, 0.5, 0.4], abs=0.05)


def test_the_tail_has_the_energy_of_the_images_that_it_replaces():
    room = draw_room(SCENARIOS["small_meeting"], random := np.random.default_rng(3))
    room.near.clear()
    ours = impulse_responses(room, random)[0][0]
    length, width, height = room.size
    surface = 2 * (length * width + width * height + height * length)
    box = shoebox(room, 1 - np.exp(-0.161 * room.size.prod() / surface / room.rt60), 25)
    box.compute_rir()
    # Images are all positive, so they pile up at the lowest frequencies, where no speech is.
    energies = [(np.diff(response[480:1280]) ** 2).sum() for response in (ours, box.rir[0][0])]
    assert abs(10 * np.log10(energies[0] / energies[1])) < 2


def test_diffuse_sound_has_the_coherence_of_theory():
    channels = diffuse(np.random.default_rng(0).standard_normal((4, 60000), np.float32))
    for other in (1, 3):
        hertz, measured = coherence(channels[0], channels[other], RATE, nperseg=128, detrend=False)
        assert measured == pytest.approx(np.sinc(2 * hertz * 0.05 * other / 343) ** 2, abs=0.07)


def test_scenes_of_real_speech_measure_as_the_paper_says(cast):
    rows = list(benchmark.accuracy(cast, scenes=4))
    assert (len(rows), [str(row) for row in rows if not row.is_met]) == (13, [])


def test_the_files_are_the_parts_at_one_gain(cast, tmp_path):
    [planned] = cast.scenes(1, ["outdoor"])
    saving.save_scene(tmp_path, planned, mixed := mix(planned, cast), cast)
    row = saving.saved_utterance(tmp_path, planned)
    mixture, target = read(tmp_path / row["mixture"]), read(tmp_path / row["target"])
    near = sum(map(read, (tmp_path / "near").iterdir()))
    gain = target.std() / mixed.target.heard[0].std()
    noises = gain * sum(part.heard[0] for part in (mixed.noise, *mixed.events))
    far = mixture[:, 0] - target - near - noises
    assert 10 * np.log10((target**2).sum() / (far**2).sum()) == pytest.approx(row["far_sir"], abs=0.05)


def test_a_set_is_aligned_with_its_videos_and_gives_nothing_away(inputs, tmp_path):
    speech, _ = inputs
    write_manifest(speech, [row | {"split": "private", "origin": "x"} for row in read_manifest(speech)])
    made = json.loads(run(*inputs, out := tmp_path / "out", "--scenes=12", "--seed=5", "--json").stdout)
    assert (made["scenarios"], made["speakers"], made["seconds"]) == (dict.fromkeys(PAPER, 3), 6, 7.2)
    rows = read_manifest(out)
    assert [row["id"] for row in rows] == sorted({row["id"] for row in rows})
    assert all(re.fullmatch(r"[0-9a-f]{16}(-\d)?|settings", path.stem) for path in out.glob("*/*"))
    played, events = set(), set()
    for row in rows:
        assert (row["split"], row["speaker"], "origin" in row) == ("private", row["text"][0], False)
        dry, target = read(speech / f"{row['text']}.wav"), read(out / row["target"])
        mixture, rate = soundfile.read(out / row["mixture"])
        assert (mixture.shape, target.shape, rate) == ((len(dry), 4), dry.shape, RATE)
        for heard in (target, mixture[:, 0]):
            match = abs(correlate(heard, dry))
            assert np.flatnonzero(match > 0.6 * match.max())[0] - (len(dry) - 1) in (-1, 0)
        assert (read_mouths(out / row["video"]) == np.load(speech / f"{row['text']}.npy")).all()

        record, near = record_of(out, row), [read(path) for path in sorted(out.glob(f"near/{row['id']}-*"))]
        voices = [part["sources"][0][0] for part in record["near"]]
        assert len({row["speaker"], *voices}) - 1 == len(near) == row["near_speakers"]
        far = record["far"]["sources"] if record["far"] else []
        assert {name[0] for name in far}.isdisjoint([row["speaker"], *voices])
        for signal, part in zip(near, record["near"], strict=True):
            assert not signal[: part["start"]].any()
            sir = 10 * np.log10(np.mean(target**2) * part["length"] / (signal**2).sum())
            assert sir == pytest.approx(part["below_target"], abs=0.01)
        if row["scenario"] == "outdoor":
            speaking = np.flatnonzero(abs(sum(near)) > 0.1 * abs(near[0]).max())
            assert np.ptp(speaking) / len(dry) == pytest.approx(row["overlap"], abs=0.04)
        assert 20 * np.log10(mixture[:, 0].std()) == pytest.approx(-26, abs=0.01)
        played |= {row["text"], *far, *(name for part in record["near"] for name in part["sources"])}
        events |= {part["sources"][0] for part in record["events"]}
        assert record["noise"]["sources"] == ["hiss.WAV"]
    assert events == {"Events/click.flac"}
    for row in rows:
        [unplayed] = {f"{row['speaker']}-words{take}" for take in (0, 1)} - played
        assert read(out / row["enrollment"]) == pytest.approx(
            0.9 * read(speech / f"{unplayed}.wav"), abs=1e-3
        )


def test_other_rates_videos_with_sound_and_separate_interferers(inputs, tmp_path):
    speech = write_speech(tmp_path / "one", "z", takes=1, rate=44100)
    with av.open(str(speech / "clip.mkv"), "w") as container:
        picture, sound = (
            container.add_stream("ffv1", 25, width=96, height=96),
            container.add_stream("pcm_s16le", RATE, layout="mono"),
        )
        for shade in range(15):
            frame = av.VideoFrame.from_ndarray(np.full((96, 96, 3), 16 * shade, np.uint8))
            frame.pts = shade
            container.mux(picture.encode(frame))
        samples = av.AudioFrame.from_ndarray(np.ones((1, 9600), np.int16), layout="mono")
        samples.sample_rate, samples.pts = RATE, 0
        container.mux([*picture.encode(), *sound.encode(samples), *sound.encode()])
    write_manifest(speech, [read_manifest(speech)[0] | {"video": "clip.mkv"}])
    out = tmp_path / "out"
    assert "need 5 speakers besides" in run(speech, inputs[1], out, status=1).stderr
    run(speech, inputs[1], out, "--interferers", inputs[0], "--scenario", "Outdoor", "--seed=1")
    [row] = read_manifest(out)
    assert (row["scenario"], "enrollment" in row, len(read(out / row["target"]))) == ("outdoor", False, 9600)
    assert (read_mouths(out / row["video"]) == read_mouths(speech / "clip.mkv")).all()
    with av.open(str(out / row["video"])) as container:
        assert not container.streams.audio


def test_a_peak_turns_the_scene_down_and_is_not_clipped(inputs, tmp_path):
    speech = write_speech(tmp_path / "one", "z", takes=1)
    soundfile.write(speech / "z-words0.wav", np.eye(1, 9600, 100)[0], RATE)
    simulate(speech, inputs[1], out := tmp_path / "out", interferers=inputs[0], scenarios=["outdoor"], seed=1)
    [mixture] = map(read, out.glob("mixture/*"))
    assert abs(mixture).max() == pytest.approx(0.9, abs=1e-4) and (abs(mixture) > 0.89).sum() < 3


def test_a_secret_seed_repeats_exactly_with_any_jobs_and_after_an_interruption(inputs, tmp_path, monkeypatch):
    def interrupt_third(path, record, write=saving.write_record):
        if len(list(path.parent.iterdir())) == 3:
            raise KeyboardInterrupt
        write(path, record)

    with monkeypatch.context() as patch:
        patch.setattr(saving, "write_record", interrupt_third)
        seed = re.search(
            r"The seed is (\d+)", run(*inputs, out := tmp_path / "out", "--jobs=1", status=130).stderr
        )[1]
    assert not out.exists() and not list(tmp_path.glob("out*/manifest.jsonl"))

    for option, named in (
        ("--seed=1", "seed"),
        ("--scenes=7", "scenes"),
        ("--scenario=outdoor", "scenarios"),
    ):
        assert f"other settings: {named}." in run(*inputs, out, option, status=1).stderr
    moved = shutil.copytree(inputs[1], tmp_path / "moved")
    soundfile.write(moved / "Events/click.flac", [0, 0.5, -1, 0], RATE)
    assert "other settings: events." in run(inputs[0], moved, out, status=1).stderr

    assert "Resuming after 2 of 6 scenes" in run(*inputs, out, "--jobs=1").stderr
    run(*inputs, tmp_path / "again", "--seed", seed, "--jobs=3")
    assert contents(out) == contents(tmp_path / "again")
    assert "never overwritten" in run(*inputs, out, status=1).stderr
    assert simulate(*inputs, tmp_path / "fresh", scenes=1)["seed"] != seed
    assert read_manifest(tmp_path / "fresh")[0]["id"] not in {row["id"] for row in read_manifest(out)}


def test_every_fault_is_named_at_once(inputs, tmp_path):
    speech, noises = inputs
    (speech / "a-words0.wav").unlink()
    (speech / "a-words0.npy").write_text("not frames")
    soundfile.write(speech / "b-words0.wav", np.zeros(9600), RATE)
    soundfile.write(speech / "b-words1.wav", np.full(9600, np.nan), RATE, "FLOAT")
    np.save(speech / "c-words0.npy", np.zeros((40, 96, 96), np.uint8))
    soundfile.write(noises / "cut.flac", np.random.default_rng(0).uniform(-1, 1, 50000), RATE)
    (noises / "cut.flac").write_bytes((noises / "cut.flac").read_bytes()[:40000])
    soundfile.write(noises / "blip.wav", [0.5], RATE)
    (noises / "Events/horn.m4a").write_text("not sound")
    lines = run(speech, noises, tmp_path / "out", "--jobs=2", status=1).stderr.splitlines()[1:]
    expected = [
        "a-words0.wav is missing",
        'a-words0.npy" is missing',
        "b-words0.wav is empty",
        "b-words1.wav is",
    ]
    expected += ['"c-words0" lasts 1.60 s', "horn.m4a is missing", "blip.wav lasts", "cut.flac is missing"]
    assert [words in line for words, line in zip(expected, lines, strict=True)] == 8 * [True], lines
    assert not list(tmp_path.glob("out*"))

    said = run(tmp_path / "no", tmp_path / "none", tmp_path / "out", status=1).stderr
    assert "manifest.jsonl" in said and "holds no noises" in said
    assert "among the noises" in run(speech, noises, noises / "out", status=1).stderr
    with pytest.raises(Refusal, match='no scenario "cave"'):
        simulate(speech, noises, tmp_path / "out", scenarios=["cave"])


def test_scenes_run_through_realssa_sim_to_a_board_for_each_scenario(scene):  # noqa: F811
    folder = scene.folder / "set"
    simulate(
        shared_data("data/librispeech-audio"), shared_data("data/noise"), folder, scenes=4, seed=2, jobs=1
    )
    scene.apply(track="min_group_size = 1", protocol="realssa-sim", rounds=OPEN_ROUND + "metrics = []")
    gains = dict(zip(PAPER, (6, 12, 18, 24), strict=True))
    with zipfile.ZipFile(upload := BytesIO(), "w") as archive:
        for row in read_manifest(folder):
            target, mixture = read(folder / row["target"]), read(folder / row["mixture"])[:, 0]
            output = target + (mixture - target) * 10 ** (-gains[row["scenario"]] / 20)
            soundfile.write(wav := BytesIO(), output, RATE, "FLOAT", format="WAV")
            archive.writestr(f"{row['id']}.wav", wav.getvalue())
    entry = Entrant("ann").enter(upload.getvalue(), file_name="outputs.zip")
    assert {"scenario", "near_speakers", "scenario,near_speakers", "overlap"} <= entry["groups"].keys()
    for name, gain in gains.items():
        board = {team: value for _, team, value in ranking(metric="si_snri", scenario=name)}
        assert board["ann"] == pytest.approx(gain, abs=0.7)
