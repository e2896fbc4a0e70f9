import errno
import io
import json
import os
import shutil
import tarfile

import numpy as np
import pytest
import soundfile

from evaluator.datasets.importers import draft
from evaluator.datasets.importers.cdsd import clean_label
from leaderboard.challenges.models import Track
from tests.library.test_video import write_video
from tests.service.conftest import scene  # noqa: F401
from tests.support.trees import RATE, avboard, manifest_of, reported, write, write_sound

CLIPS = {"633/00011": "AND FOR ME", "633/00012": "IT'S A SURPRISE", "700/00001": "HELLO THERE"}
MEMBERS = ["--member=mixture=mix.wav", "--member=target=clean.wav"]
SCENES = ["--member=metadata=json", "--field=scenario=scene.type", "--field=near_speakers=near"]
# Whole periods of two frequencies are orthogonal, so their ratio is the SI-SNR.
VOICE, OTHER = (0.3 * np.sin(2 * np.pi * hertz * np.arange(RATE // 2) / RATE) for hertz in (200, 310))


def imported(layout, source, *options):
    report = reported("dataset", "import", layout, source, source.parent / "set", "--jobs=1", *options)
    return source.parent / "set", report


def refused(layout, source, *options):
    before = set(source.parent.iterdir())
    done = avboard("dataset", "import", layout, source, source.parent / "set", "--jobs=1", *options)
    assert done.exit_code == 1
    assert set(source.parent.iterdir()) == before
    return done.stderr


@pytest.fixture
def lrs2(tmp_path):
    clip = write_video(tmp_path / "clip.mp4", np.zeros((5, 32, 32, 3), np.uint8)).read_bytes()
    for id_, words in CLIPS.items():
        write(tmp_path / f"lrs2/main/{id_}.txt", f"Text:  {words}\nConf:  4\n")
        write(tmp_path / f"lrs2/main/{id_}.mp4", clip)
        write(tmp_path / f"crops/main/{id_}.mp4", clip)
    return write(tmp_path / "lrs2/test.txt", "633/00011 NF\n633/00012 MV\n700/00001 NF\n").parent


@pytest.fixture
def cdsd(tmp_path):
    for name in ("01/S1，a", "01/b", "01/cough", "01/unlabelled", "02/c"):
        write_sound(tmp_path / f"cdsd/Audio/{name}.wav")
    write(tmp_path / "cdsd/Text/01_label.txt", " S1，a  今天 天气NOISE很好 \n\nb\t打开电视\ncough NOISE\n")
    write(tmp_path / "cdsd/Text/02_label.txt", "c 我们一起去北京看看\r\n".encode("gb18030"))
    return tmp_path / "cdsd"


@pytest.fixture
def kaldi(tmp_path):
    write_sound(tmp_path / "long.flac", np.arange(2 * RATE).astype(np.int16))
    write(tmp_path / "kaldi/wav.scp", "talk ../long.flac\n")
    write(tmp_path / "kaldi/segments", "a talk 0.25 0.5\nb talk 1 -1\nspare talk 0 1\n")
    write(tmp_path / "kaldi/utt2spk", "a anna\nb ben\n")
    return write(tmp_path / "kaldi/text", "a one two\nb three  four\n").parent


def wav(samples):
    soundfile.write(data := io.BytesIO(), samples, RATE, "FLOAT", format="WAV")
    return data.getvalue()


def clip_members(id_, scenario="Small Meeting", near=("x",)):
    np.save(mouths := io.BytesIO(), np.zeros((12, 16, 16, 3), np.uint8))
    scene_ = {"scene": {"type": scenario}, "near": near, "overlap": 0.5, "position": [1, 2]}
    return {
        f"{id_}.mix.wav": wav(np.stack([VOICE + OTHER, OTHER, OTHER, OTHER], axis=1)),
        f"{id_}.clean.wav": wav(VOICE),
        f"{id_}.mouth.npy": mouths.getvalue(),
        f"{id_}.json": json.dumps(scene_).encode(),
    }


def write_shard(path, members):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


@pytest.fixture
def shards(tmp_path):
    write_shard(tmp_path / "shards/0.tar", clip_members("a") | clip_members("b"))
    return write_shard(tmp_path / "shards/1.tar.gz", clip_members("c", "street", ["x", "y"])).parent


@pytest.fixture
def indexes(tmp_path):
    for name, samples in {"mix": VOICE + OTHER, "s1": VOICE, "s2": OTHER}.items():
        rows = []
        for stem in "xy":
            sound = write_sound(tmp_path / f"wav/{name}/{stem}.wav", samples, "FLOAT")
            np.savez(mouth := sound.with_suffix(".npz"), data=np.zeros((12, 16, 16), np.uint8))
            rows.append([str(sound), *[str(mouth)] * (name != "mix"), len(samples)])
        write(tmp_path / f"indexes/{name}.json", json.dumps(rows))
    return tmp_path / "indexes"


def scored_audio(folder, outputs):
    for id_, samples in outputs.items():
        write_sound(folder.parent / f"outputs/{id_}.wav", samples, "FLOAT")
    return reported(
        "score", "realssa-sim", folder, folder.parent / "outputs", "--metrics=si_snri", "--jobs=1"
    )


def test_lrs2_imports_and_scores_without_its_source(lrs2, tmp_path):
    folder, report = imported("lrs2", lrs2, "--mouths", tmp_path / "crops")
    assert manifest_of(folder)["633/00012"] == {
        "id": "633/00012",
        "text": "IT'S A SURPRISE",
        "tag": "MV",
        "face": "face/633/00012.mp4",
        "video": "video/633/00012.mp4",
    }
    assert (folder / "face/633/00012.mp4").samefile(lrs2 / "main/633/00012.mp4")
    assert (folder / "video/633/00012.mp4").samefile(tmp_path / "crops/main/633/00012.mp4")
    assert report["hours"] * 3600 == pytest.approx(3 * 5 / 25)
    shutil.rmtree(lrs2)
    assert reported("dataset", "check", folder, "--jobs=1")["faults"] == []
    guesses = write(tmp_path / "guesses.json", json.dumps(CLIPS | {"700/00001": "hello"}))
    assert reported("score", "lrs2-id", folder, guesses)["metrics"]["wer"] == 100 / 8


def test_lrs2_lists_every_fault_by_name(lrs2, tmp_path):
    (lrs2 / "main/633/00011.mp4").unlink()
    write(lrs2 / "main/633/00012.mp4", "not a video")
    write(lrs2 / "main/700/00001.txt", "Conf: 4")
    write(lrs2 / "test.txt", "\n".join([*CLIPS, "../../clip", "633/00011"]))
    faults = refused("lrs2", lrs2, "--speakers", write(tmp_path / "who", "633/00011 a\n700/00001 b\n"))
    for expected in ('00011.mp4" is missing', '00012.mp4" is empty, damaged', "00001.txt: the first line"):
        assert expected in faults
    for expected in ('line 4: "../../clip"', "line 5: the id", 'who: "633/00012" has no line', "(6)"):
        assert expected in faults


def test_cdsd_imports_and_scores(cdsd, tmp_path):
    folder, report = imported("cdsd", cdsd)
    texts = {"S1，a": "今天天气很好", "b": "打开电视", "c": "我们一起去北京看看"}
    assert {id_: u["text"] for id_, u in manifest_of(folder).items()} == texts
    assert all(name in str(report["notices"]) for name in ("GB18030", "unlabelled.wav", "cough"))
    scores = reported(
        "score", "cdsd-tta", folder, write(tmp_path / "g.json", json.dumps(texts | {"b": "打开"}))
    )
    assert {speaker: s["cer"] for speaker, s in scores["groups"]["speaker"].items()} == {"01": 20, "02": 0}


@pytest.mark.parametrize(
    ("label", "clean"),
    [("<NOISE>你 好[noise]", "你好"), ("打开 QQ music　吧", "打开QQ music吧"), ("NOISEY 歌", "NOISEY歌")],
)
def test_labels_lose_only_marks_and_stray_spaces(label, clean):
    assert clean_label(label) == clean


def test_cdsd_finds_names_unzipped_as_gb18030(cdsd):
    (cdsd / "Audio/01/S1，a.wav").rename(cdsd / "Audio/01" / os.fsdecode("S1，a.wav".encode("gb18030")))
    assert "S1，a" in manifest_of(imported("cdsd", cdsd)[0])


def test_cdsd_names_missing_labels_and_recordings(cdsd):
    (cdsd / "Text/02_label.txt").unlink()
    (cdsd / "Audio/01/b.wav").unlink()
    faults = refused("cdsd", cdsd)
    assert "02_label.txt" in faults and 'b.wav" is missing' in faults


def test_kaldi_segments_are_cut_to_the_sample_and_score(kaldi, tmp_path):
    folder, report = imported("kaldi", kaldi)
    for id_, (start, end) in {"a": (RATE // 4, RATE // 2), "b": (RATE, 2 * RATE)}.items():
        samples, _ = soundfile.read(folder / manifest_of(folder)[id_]["audio"], dtype="int16")
        assert samples.tolist() == list(range(start, end))
    assert "spare" in report["notices"][0]
    assert {path.name for path in folder.iterdir()} == {"audio", "manifest.jsonl"}
    scores = reported("score", "lrs2-id", folder, write(tmp_path / "guesses", "a one two\nb three\n"))
    assert {speaker: s["wer"] for speaker, s in scores["groups"]["speaker"].items()} == {"anna": 0, "ben": 50}


@pytest.mark.parametrize("segment", ["talk 1 0.5", "talk 1 2.6", "talk 0 nan", "talk 0 1 3", "talk 0,5 1"])
def test_a_faulty_segment_is_named(kaldi, segment):
    write(kaldi / "segments", f"a talk 0 1\nb {segment}\n")
    assert "segments, line 2" in refused("kaldi", kaldi)


def test_a_pipe_is_never_run(kaldi, tmp_path):
    write(kaldi / "wav.scp", f"talk touch {tmp_path / 'ran'} |\n")
    assert "never run" in refused("kaldi", kaldi)
    assert manifest_of(imported("kaldi", kaldi, "--text-only")[0])["a"].keys() == {"id", "speaker", "text"}
    assert not (tmp_path / "ran").exists()


def test_any_id_gets_its_own_file_inside_the_set_even_across_disks(tmp_path, monkeypatch):
    def across_disks(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", across_disks)
    ids = ["../../out", "/a", "a", "A", "x" * 300]
    sounds = [write_sound(tmp_path / f"k/{n}.wav", np.full(9, n / 8)) for n in range(len(ids))]
    write(tmp_path / "k/text", "".join(f"{id_} word\n" for id_ in ids))
    write(tmp_path / "k/wav.scp", "".join(f"{id_} {n}.wav\n" for n, id_ in enumerate(ids)))
    folder, _ = imported("kaldi", tmp_path / "k")
    for utterance, sound in zip(manifest_of(folder).values(), sounds, strict=True):
        copy = folder / utterance["audio"]
        assert copy.parent == folder / "audio" and not copy.samefile(sound)
        assert copy.read_bytes() == sound.read_bytes()
    assert len({path.name.lower() for path in (folder / "audio").iterdir()}) == len(ids)


def test_a_set_is_never_overwritten_or_left_half_made(kaldi, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(draft, "rmtree", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
        assert avboard("dataset", "import", "kaldi", kaldi, tmp_path / "set", "--jobs=1").exit_code != 0
    assert not list(tmp_path.glob("set*"))
    imported("kaldi", kaldi)
    assert "never overwritten" in refused("kaldi", kaldi)


def test_shards_import_and_score_by_scene(shards):
    folder, _ = imported(
        "realssa", shards, *MEMBERS, *SCENES, "--member=video=mouth.npy", "--scenario=street=outdoor"
    )
    assert manifest_of(folder)["c"] == {
        "id": "c",
        "scenario": "outdoor",
        "near_speakers": 2,
        "overlap": 0.5,
        "mixture": "mixture/c.wav",
        "target": "target/c.wav",
        "video": "video/c.npy",
    }
    scores = scored_audio(
        folder, {"a": VOICE + OTHER / 10, "b": VOICE + OTHER / 10, "c": VOICE + OTHER / 100}
    )
    by_scenario = {name: group["si_snri"] for name, group in scores["groups"]["scenario"].items()}
    assert by_scenario == pytest.approx({"small_meeting": 20, "outdoor": 40}, abs=1e-3)


@pytest.mark.parametrize("old", ["City Street", "city_street"])
def test_a_scenario_is_renamed_as_written_or_as_the_notice_spells_it(shards, old):
    write_shard(shards / "2.tar", clip_members("d", "City Street"))
    folder, _ = imported("realssa", shards, *MEMBERS, *SCENES, f"--scenario={old}=Outdoor")
    assert manifest_of(folder)["d"]["scenario"] == "outdoor"


def test_metadata_as_python_and_spreadsheets_write_it(indexes, tmp_path):
    x = {"overlap": "0.25", "near_speakers": "2", "sir": -np.inf, "text": 'a "NaN" Infinity'}
    scenes = write(tmp_path / "scenes.json", json.dumps({"x": x, "y": {"overlap": "n/a"}}))
    assert "s1/y: its overlap is text" in refused("realssa", indexes, "--metadata", scenes)
    write(scenes, json.dumps({"x": x, "y": {"overlap": np.nan}}))
    folder, report = imported("realssa", indexes, "--metadata", scenes)
    row = manifest_of(folder)["s1/x"]
    assert (row["overlap"], row["near_speakers"], row["text"]) == (0.25, 2, x["text"])
    assert 'Clips have no overlap (2): "s1/y", "s2/y"' in report["notices"]


def test_a_challenge_takes_an_imported_set(shards, scene):  # noqa: F811
    imported("realssa", shards, *MEMBERS, *SCENES)
    scene.apply(protocol="realssa-sim")
    assert {"scenario", "near_speakers", "overlap"} <= {g.name for g in Track.objects.get().groupings}


@pytest.mark.parametrize("options", [[], ["--member=mixture=wav"], [*MEMBERS, "--member=lips=mouth.npy"]])
def test_a_missing_or_wrong_mapping_shows_the_members(shards, options):
    assert '"mix.wav", "clean.wav", "mouth.npy", "json"' in refused("realssa", shards, *options)


def test_a_wrong_field_shows_the_keys(shards):
    assert '"scene.type", "near"' in refused("realssa", shards, *MEMBERS, SCENES[0], "--field=scenario=type")


def test_every_faulty_shard_and_member_is_named(shards):
    members = clip_members("d") | clip_members("e") | clip_members("a")
    del members["e.clean.wav"]
    write_shard(shards / "2.tar", members | {"d.mix.wav": b"noise", "d.json": b"{"})
    write_shard(shards / "3.tar", {"../f.mix.wav": wav(VOICE)})
    with tarfile.open(cut := write_shard(shards / "4.tar", clip_members("g") | clip_members("h"))) as archive:
        os.truncate(cut, archive.getmember("h.mix.wav").offset)
    faults = refused("realssa", shards, *MEMBERS, SCENES[0])
    for expected in (
        '2.tar: d.mix.wav" is empty, damaged',
        "d.json: not valid JSON",
        '"e" lacks "clean.wav"',
    ):
        assert expected in faults
    for expected in ('"a" occurs twice', '"../f.mix.wav", which is a link or leaves', '"4.tar" is damaged'):
        assert expected in faults


def test_shards_are_bounded_together(shards, monkeypatch):
    for number in (2, 3):
        write_shard(shards / f"{number}.tar.gz", {f"{number}.mix.wav": bytes(600_000)})
    monkeypatch.setenv("AVBOARD_MAX_UNPACKED_MB", "1")
    assert "raise AVBOARD_MAX_UNPACKED_MB" in refused("realssa", shards, MEMBERS[0])


def test_large_metadata_is_not_read(shards):
    write_shard(shards / "2.tar.gz", clip_members("d") | {"d.json": b" " * 2**20 + b"{}"})
    assert "d.json: it is over 1 MB" in refused("realssa", shards, *MEMBERS, SCENES[0])


def test_two_targets_share_a_mixture_and_score(indexes, tmp_path):
    scenes = write(tmp_path / "scenes.json", json.dumps({s: {"scenario": "outdoor"} for s in "xy"}))
    moved = (tmp_path / "wav").rename(tmp_path / "moved")
    folder, _ = imported("realssa", indexes, "--root", moved, "--metadata", scenes)
    manifest = manifest_of(folder)
    assert manifest["s1/x"]["mixture"] == manifest["s2/x"]["mixture"] != manifest["s1/y"]["mixture"]
    outputs = {f"s1/{stem}": VOICE + OTHER / 10 for stem in "xy"} | {
        f"s2/{s}": OTHER + VOICE / 100 for s in "xy"
    }
    assert scored_audio(folder, outputs)["groups"]["scenario"]["outdoor"]["si_snri"] == pytest.approx(
        30, abs=1e-3
    )


def test_one_target_takes_its_mixtures_stem(indexes):
    (indexes / "s1.json").rename(indexes / "target.json")
    assert list(manifest_of(imported("realssa", indexes)[0])) == ["x", "y"]


def test_indexes_that_do_not_pair_are_refused(indexes):
    rows = json.loads((indexes / "s1.json").read_text())
    write(indexes / "s1.json", json.dumps(rows[::-1]))
    write(indexes / "s2.json", json.dumps(rows[:1]))
    faults = refused("realssa", indexes)
    assert (
        "s1.json, row 1: it is named after another mixture" in faults and "s2.json: it has 1 rows" in faults
    )
