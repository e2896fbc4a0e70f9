import json
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import fftconvolve
from typer.testing import CliRunner

from avboard.dataset_commands.aligning import app
from evaluator.datasets.alignment import finishing, searching
from evaluator.datasets.alignment.correlation import BANDS, LONGEST_QUERY, PLACES_A_BLOCK, Correlator
from evaluator.datasets.alignment.ledger import Ledger
from evaluator.readers.manifest import read_test_set
from evaluator.readers.video import read_mouths
from tests.support.data import read_manifest
from tests.support.recordings import (
    RATE,
    frame_numbers,
    joined,
    plant,
    real_pieces,
    sliding_scores,
    syllables,
    tally,
    write_labelled,
    write_recording,
)


def align(*arguments, status=0):
    done = CliRunner().invoke(app, ["align", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stderr if status else json.loads(done.stdout) if "--json" in arguments else done.stdout


def search(folder, *options, status=0):
    return align(
        "search",
        folder / "set",
        folder / "videos",
        folder / "work",
        "--jobs",
        1,
        "--json",
        *options,
        status=status,
    )


def write(folder, *options, status=0):
    return align("write", folder / "work", folder / "out", "--jobs", 1, "--json", *options, status=status)


def starts(report):
    return [each.get("start") for each in report["utterances"]]


def record(folder, labelled, spoken, name="01/a.wav", **options):
    """Gives the second at which each of the spoken starts."""
    if labelled:
        write_labelled(folder / "set", {"01": labelled})
    sound, planted = joined(spoken, gaps=options.pop("gaps", (0.2, 0.6)))
    sound += np.random.default_rng(0).normal(0, 0.003, len(sound))
    (path := folder / "videos" / name).parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".wav":
        soundfile.write(path, sound, RATE)
    else:
        write_recording(path, sound, **options)
    return planted


@settings(max_examples=15)
@given(st.integers(1, 2 * PLACES_A_BLOCK + 50), st.integers(2, LONGEST_QUERY), st.integers(0, 120))
def test_the_fft_gives_what_a_sliding_loop_does(stop, length, count):
    random = np.random.default_rng(stop)
    features, query = (
        random.gamma(2, 50, (n, BANDS)).astype(np.float32) for n in (stop + length - 1, length)
    )
    correlator = Correlator(features)
    for first in (max(stop - count, 1) - 1, min(PLACES_A_BLOCK - 20, stop - 1)):
        expected = sliding_scores(features[first : first + length + 120], query)
        assert correlator.scores(query, first, first + 121) == pytest.approx(expected, abs=1e-4)


def test_real_speech_is_found_in_noisy_aac_and_absent_speech_is_not(tmp_path):
    truth = plant(tmp_path, real_pieces()[::9], snr=20)
    assert tally(search(tmp_path)["utterances"], truth) == (len(truth), 0, 0)


def test_another_take_of_the_sentence_is_not_confused_with_it(tmp_path):
    first, second, unrecorded = (syllables(1, take=take) for take in range(3))
    planted = record(tmp_path, [second, first, unrecorded], [first, second])
    assert starts(search(tmp_path)) == [planted[1], planted[0], None]


def test_the_order_decides_between_equal_places_even_after_a_stray_match(tmp_path):
    a, b, c, d, twice, stray = map(syllables, range(6))
    planted = record(
        tmp_path,
        [a, b, stray, twice, c, twice, d],
        [twice, a, b, twice, c, twice, d, np.zeros(50 * RATE), stray, twice],
    )
    assert starts(search(tmp_path)) == [planted[n] for n in (1, 2, 8, 3, 4, 5, 6)]


def test_the_order_finds_speech_that_louder_noise_hides_from_the_filterbanks(tmp_path):
    quiet = syllables(1, 3)
    planted = record(tmp_path, [quiet], [0.15 * quiet + syllables(2, 3), syllables(3, 30)])
    assert starts(search(tmp_path)) == planted[:1]


def test_a_second_microphone_and_a_long_utterance_at_the_very_edges(tmp_path):
    pieces = [syllables(1, 12), syllables(2, 0.4), syllables(3)]
    write_labelled(tmp_path / "set", {"01": pieces})
    room = np.random.default_rng(0).normal(0, 0.05, 4000) * np.exp(-np.arange(4000) / 800)
    room[0] = -1
    (tmp_path / "videos/1").mkdir(parents=True)
    soundfile.write(
        tmp_path / "videos/1/A.WAV", fftconvolve(np.concatenate(pieces), room / 4)[800:-4800], RATE
    )
    assert starts(search(tmp_path)) == pytest.approx([-0.05, 11.95, 12.35])
    write(tmp_path, "--reviewers", 0)
    written = [
        soundfile.info(tmp_path / "out" / each["audio"]).frames for each in read_manifest(tmp_path / "out")
    ]
    assert written == list(map(len, pieces))


@pytest.mark.parametrize(
    ("name", "frame_rate", "options"),
    [
        ("a.mp4", 25, {}),
        # MP4 stores the delay in whole milliseconds, less AAC's priming.
        ("a.mp4", Fraction(30000, 1001), {"sound_delay": 0.5 + 1024 / 44100}),
        ("a.mov", 50, {"rotation": 90}),
        ("a.avi", 25, {"codecs": ("pcm_s16le", "libx264")}),
        ("a.mpg", 25, {"codecs": ("mp2", "mpeg2video")}),
        ("a.ts", 25, {"codecs": ("mp2", "mpeg2video")}),
    ],
)
def test_the_cut_shows_the_frames_of_its_sound(tmp_path, name, frame_rate, options):
    pieces = [syllables(n) for n in range(4)]
    planted = record(tmp_path, pieces, pieces, f"01/{name}", frame_rate=frame_rate, **options)
    search(tmp_path)
    write(tmp_path, "--reviewers", 0, "--crop", "0,0,9", "--crop", "01=32,32,32")
    utterances = read_test_set(out := tmp_path / "out", required=("audio", "face", "video")).utterances
    for utterance, piece, start in zip(utterances, pieces, planted, strict=True):
        middles = start + options.get("sound_delay", 0) + (np.arange(25) + 0.5) / 25
        assert frame_numbers(out / utterance["face"]) == [int(middle * frame_rate) for middle in middles]
        assert np.corrcoef(soundfile.read(out / utterance["audio"])[0], piece)[0, 1] > 0.8
        mouths = read_mouths(out / utterance["video"])
        assert mouths.shape == (25, 96, 96) and mouths.min() > 200
        for field in ("face", "video"):
            with av.open(str(out / utterance[field])) as container:
                assert not container.streams.audio


def test_speech_after_the_picture_ends_is_not_used(tmp_path):
    pieces = [syllables(1), syllables(2)]
    planted = record(tmp_path, pieces, pieces, "01/a.mp4", frame_rate=25, filmed=2)
    assert starts(search(tmp_path)) == [planted[0], None]


def test_every_bad_file_is_named_at_once(tmp_path):
    write_labelled(tmp_path / "set", {"01": [syllables(1), syllables(2), np.zeros(0)], "02": [syllables(3)]})
    (tmp_path / "set/audio/01-0.wav").unlink()
    (tmp_path / "set/audio/01-1.wav").write_text("not sound")
    whole = write_recording(tmp_path / "videos/01/good.mp4", syllables(1)).read_bytes()
    (tmp_path / "videos/01/cut.mp4").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "videos/01/._good.mp4").write_text("macOS leaves these")
    said = search(tmp_path, status=1)
    assert "(5)" in said and all(
        name in said for name in ("01-0.wav", "01-1.wav", "01-2.wav", "cut.mp4", '"02"')
    )
    assert "no alignment" in align("status", tmp_path / "work", status=1)


def test_silence_and_a_click_are_not_found(tmp_path):
    click = np.eye(1, RATE, RATE // 2)[0] / 2
    record(tmp_path, [np.zeros(RATE), syllables(1)[:10], click + syllables(5) / 10], [syllables(2), click])
    soundfile.write(tmp_path / "videos/01/b.wav", np.zeros(3 * RATE), RATE)
    soundfile.write(tmp_path / "videos/01/c.wav", np.zeros(5), RATE)
    assert starts(search(tmp_path)) == [None] * 3
    assert "No utterance is accepted" in write(tmp_path, status=1)


def test_a_search_resumes_takes_new_recordings_and_refuses_changed_ones(tmp_path, monkeypatch):
    pieces = [syllables(n) for n in range(3)]
    record(tmp_path, pieces, pieces[:2])
    sought, find = [], searching.Matcher.find

    def interrupted_once(*arguments):
        sought.append(arguments)
        if len(sought) == 2:
            raise KeyboardInterrupt
        return find(*arguments)

    monkeypatch.setattr(searching, "RESULTS_A_COMMIT", 1)
    monkeypatch.setattr(searching.Matcher, "find", interrupted_once)
    search(tmp_path, status=130)
    assert "still to be searched for: 2" in write(tmp_path, "--reviewers", 0, status=1)
    assert (search(tmp_path)["total"]["not_found"], len(sought)) == (1, 4)
    record(tmp_path, [], pieces[2:], "01/b.wav")
    assert (search(tmp_path)["total"]["not_found"], len(sought)) == (0, 5)
    record(tmp_path, [], pieces, "01/b.wav")
    assert "01/b.wav" in search(tmp_path, status=1)
    assert "01/b.wav" in write(tmp_path, "--reviewers", 0, status=1)
    shutil.rmtree(tmp_path / "set")
    write_labelled(tmp_path / "set", {"01": pieces[:2]})
    assert "other utterances" in search(tmp_path, status=1)


def test_a_rejected_one_is_searched_elsewhere_three_times_and_then_dropped(tmp_path):
    often, once = syllables(1), syllables(2)
    planted = record(tmp_path, [often, once], [*[often] * 5, once])
    report, ledger, offered = search(tmp_path), Ledger(tmp_path / "work"), []
    while waiting := ledger.next_for(1, 1):
        offered.append(waiting[0].place.start / RATE)
        ledger.vote(1, waiting[0].id, accepts=False)
        report = search(tmp_path)
    assert sorted(offered) == [*planted[:4], planted[5]]
    assert [(each["state"], each["rejections"]) for each in report["utterances"]] == [
        ("dropped", 4),
        ("dropped", 1),
    ]


def test_only_what_all_four_accept_is_written_and_the_share_is_by_speaker(tmp_path):
    pieces = [syllables(n) for n in range(5)]
    write_labelled(tmp_path / "set", {"01": pieces[:4], "02": pieces[4:], "03": pieces[:1]})
    record(tmp_path, [], pieces[:3])
    record(tmp_path, [], pieces[3:], "02/a.wav")
    search(tmp_path, "--speakers", "01,02")
    ledger = Ledger(tmp_path / "work")
    for candidate, reviewers in zip(
        ledger.next_for(1, 9), ([1, 2, 3, 4], [1, 2, 3, 3], [], [4, 3, 2, 1]), strict=True
    ):
        for reviewer in reviewers:
            ledger.vote(reviewer, candidate.id, accepts=True)
    assert "agreement of 4: 2" in write(tmp_path, status=1)
    assert "50.0%" in align("status", tmp_path / "work", "--reviewers", 3)
    report = write(tmp_path, "--partial")
    assert {speaker: each["usable"] for speaker, each in report["speakers"].items()} == {"01": 25, "02": 100}
    assert [(each["id"], each["text"]) for each in read_manifest(tmp_path / "out")] == [
        ("01-0", "第0句"),
        ("02-0", "第0句"),
    ]
    assert "never overwritten" in write(tmp_path, "--partial", status=1)


def test_bad_crops_are_refused_and_an_interrupted_cut_leaves_no_test_set(tmp_path, monkeypatch):
    pieces = [syllables(1), syllables(2)]
    record(tmp_path, pieces, pieces, "01/a.mp4", frame_rate=25)
    search(tmp_path)
    said = write(tmp_path, "--reviewers", 0, "--crop", "0,33,32", "--crop", "07=0,0,8", status=1)
    assert "160 × 64" in said and '"07"' in said
    write(tmp_path, "--crop", "1,2", status=2)
    with monkeypatch.context() as patch:
        patch.setattr(finishing, "write_manifest", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        write(tmp_path, "--reviewers", 0, "--crop", "0,32,32", status=130)
    assert not list(tmp_path.glob("out*/manifest.jsonl"))
    write(tmp_path, "--reviewers", 0, "--crop", "01/a.mp4=32,32,32")
    assert [read_mouths(path).min() > 200 for path in (tmp_path / "out/video").iterdir()] == [True, True]
