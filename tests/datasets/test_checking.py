import json

import numpy as np
import pytest

from tests.support.trees import RATE, avboard, reported, write, write_set, write_sound


def checked(folder, *options):
    done = avboard("dataset", "check", folder, "--json", "--jobs=1", *options)
    found = json.loads(done.stdout)
    assert done.exit_code == bool(found["faults"])
    assert all(fault in done.stderr for fault in found["faults"])
    return found


def spoken(sizes, **fields):
    return [
        {"id": f"{speaker}-{n}", "speaker": str(speaker), "text": "a word", **fields}
        for speaker, size in sizes.items()
        for n in range(size)
    ]


def unshown(found):
    return {(u["split"], u["grouping"], u["what"], *u["groups"]) for u in found["unshown"]}


def test_sizes_hours_groups_and_protocols(tmp_path):
    write_sound(tmp_path / "half.wav")
    write_sound(tmp_path / "two.wav", np.zeros(2 * RATE))
    public = spoken(dict.fromkeys("abcdef", 5), audio="half.wav", room="hall")
    found = checked(write_set(tmp_path, public + spoken({"g": 3}, audio="two.wav", split="sample")))
    sizes = {
        name: (s["utterances"], s["speakers"], round(s["hours"] * 3600)) for name, s in found["sizes"].items()
    }
    assert sizes == {"all": (33, 7, 21), "public": (30, 6, 15), "sample": (3, 1, 6)}
    assert found["groups"]["room"] == {"hall": 30, "(none)": 3}
    assert [name for name, obstacles in found["protocols"].items() if not obstacles] == [
        "lrs2-id",
        "cdsd-tta",
    ]
    assert found["unshown"] == found["faults"] == []
    assert "lrs2-id: yes" in avboard("dataset", "check", tmp_path, "--jobs=1").stdout


def test_what_a_board_would_withhold(tmp_path):
    write_set(
        tmp_path, spoken({"a": 9, "b": 8, "c": 2}) + spoken(dict.fromkeys("defghi", 5), split="private")
    )
    assert unshown(checked(tmp_path)) == {
        ("public", None, "intervals"),
        ("public", None, "statistics over speakers"),
        ("public", "speaker", "scores", "c"),
        # With a and b shown, the overall score would give c's away.
        ("public", "speaker", "scores", "b"),
    }
    assert unshown(checked(tmp_path, "--min-group-size=2")) == {("public", None, "intervals")}
    assert '"c" (fewer than 5 utterances)' in avboard("dataset", "check", tmp_path).stdout


def test_every_faulty_line_and_file_at_once(tmp_path):
    write_sound(tmp_path / "good.wav")
    write_sound(tmp_path / "short.wav", np.zeros(10))
    write_sound(tmp_path / "nan.wav", np.full(10, np.nan), "FLOAT")
    flac = write_sound(tmp_path / "cut.flac", np.random.default_rng(0).uniform(-1, 1, RATE))
    write(flac, flac.read_bytes()[:20_000])
    np.save(tmp_path / "wide.npy", np.zeros((2, 8, 16), np.uint8))
    lines = [
        {"id": "a", "speaker": "s", "mixture": "good.wav", "target": "short.wav"},
        {"id": "a", "speaker": "s"},
        {"id": "b", "speaker": "s", "split": "test"},
        {"id": "c", "mixture": "nan.wav", "target": "gone.wav"},
        {"id": "d", "mixture": "cut.flac", "video": "wide.npy"},
        [],
    ]
    faults = checked(write_set(tmp_path, lines), "--protocol=realssa-sim")["faults"]
    expected = [f"line {number}:" for number in (2, 3, 6, 4, 5)]
    expected += ["nan.wav", "gone.wav", "cut.flac", "wide.npy", "differ in rate", '"d" has no "target"']
    assert len(faults) == len(expected)
    assert all(part in fault for part, fault in zip(expected, faults, strict=True))


@pytest.mark.parametrize(
    ("protocol", "fields", "cause"),
    [
        ("lrs2-id", {"text": "…"}, "empty once normalised"),
        ("cdsd-tta", {"text": "好", "split": "private"}, '"public"'),
        ("realssa-sim", {"mixture": "a.wav", "target": "./a.wav"}, "also an input"),
        ("realssa-real", {"mixture": "a.wav", "text": "word"}, '"enrollment"'),
    ],
)
def test_what_a_track_would_refuse(tmp_path, protocol, fields, cause):
    write_sound(tmp_path / "a.wav")
    [fault] = checked(write_set(tmp_path, [{"id": "a", **fields}]), "--protocol", protocol)["faults"]
    assert cause in fault


def test_no_manifest_or_no_sound_line(tmp_path):
    assert "Cannot read" in checked(tmp_path)["faults"][0]
    assert len(checked(write(tmp_path / "manifest.jsonl", "a\nb\n"))["faults"]) == 2
    assert avboard("dataset", "check", tmp_path, "--protocol=other").exit_code == 2


def test_several_processes_find_the_same(tmp_path):
    write_set(
        tmp_path, [{"id": n, "text": "a", "audio": write_sound(tmp_path / f"{n}.wav").name} for n in "ab"]
    )
    assert reported("dataset", "check", tmp_path, "--jobs=2") == checked(tmp_path)
