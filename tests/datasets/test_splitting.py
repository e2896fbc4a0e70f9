import csv
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.datasets.splitting import Recipe, apportion, draw_splits
from evaluator.testset import TestSet
from tests.support.trees import avboard, manifest_of, reported, write, write_set, write_sound


def spoken(*sizes):
    return [
        {"id": f"{speaker}/{n}", "speaker": str(speaker), "text": f"word {n}"}
        for speaker, size in enumerate(sizes)
        for n in range(size)
    ]


def drawn(utterances, speakers="within", seed=0):
    return draw_splits(TestSet(utterances), Recipe(0.1, 0.5, seed, speakers))


@settings(max_examples=50)
@given(st.lists(st.integers(0, 50), min_size=1).filter(any), st.floats(0, 1))
def test_apportioning_is_exact_in_all_and_near_in_each(sizes, share):
    counts = apportion(total := round(share * sum(sizes)), sizes)
    assert sum(counts) == total
    assert all(abs(count - total * size / sum(sizes)) < 1 for count, size in zip(counts, sizes, strict=True))


def test_each_speaker_gets_the_shares():
    counts = Counter((id_[0], split) for id_, split in drawn(spoken(10, 20, 100)).items())
    for speaker, tenth in zip("012", (1, 2, 10), strict=True):
        assert [counts[speaker, s] for s in ("sample", "public", "private")] == [tenth, 4 * tenth, 5 * tenth]


def test_speakers_of_one_utterance_still_give_the_shares():
    assert Counter(drawn(spoken(*[1] * 100)).values()) == {"sample": 10, "public": 40, "private": 50}


def test_whole_speakers_stay_together():
    pairs = {(id_[0], split) for id_, split in drawn(spoken(*range(1, 11)), "whole").items()}
    assert Counter(split for _, split in pairs) == {"sample": 1, "public": 4, "private": 5}


@pytest.mark.parametrize("speakers", ["within", "whole", "ignore"])
def test_the_seed_decides_and_the_order_does_not(speakers):
    utterances = spoken(*[7] * 12)
    shuffled = list(np.random.default_rng(0).permutation(utterances))
    assert drawn(shuffled, speakers) == drawn(utterances, speakers) != drawn(utterances, speakers, seed=1)


@pytest.mark.parametrize("field", ["mixture", "target", "audio"])
@pytest.mark.parametrize("speakers", ["within", "ignore"])
def test_utterances_that_share_a_sound_stay_together(speakers, field):
    splits = drawn([u | {field: u["id"][2:]} for u in spoken(30, 30)], speakers)
    assert all(splits[f"0/{n}"] == splits[f"1/{n}"] for n in range(30))
    assert Counter(splits.values()) == {"sample": 6, "public": 24, "private": 30}


@pytest.fixture
def telling(tmp_path):
    """Its ids and file names spell the words."""
    utterances = [
        {"id": f"secret{n:02}", "text": f"secret{n:02}", "audio": f"secret{n}.wav"} for n in range(20)
    ]
    for n, utterance in enumerate(utterances):
        write_sound(tmp_path / "old" / utterance["audio"], np.full(9, n / 32))
    return write_set(tmp_path / "old", utterances)


def test_opaque_ids_tell_nothing_and_the_key_undoes_them(telling, tmp_path):
    for name, options in {"plain": [], "one": ["--opaque-ids"], "two": ["--opaque-ids"]}.items():
        reported("dataset", "split", telling, tmp_path / name, "--seed=0", *options)
    old, plain, one, two = (manifest_of(tmp_path / name) for name in ("old", "plain", "one", "two"))
    assert one.keys().isdisjoint(two) and list(one) == sorted(one)
    assert not any("secret" in path.name or "ids" in path.name for path in (tmp_path / "one").rglob("*"))
    key = tmp_path / "one.ids.csv"
    assert key.stat().st_mode & 0o077 == 0
    originals = {row["id"]: row["original_id"] for row in csv.DictReader(key.read_text().splitlines())}
    assert sorted(originals.values()) == list(old)
    for id_, original in originals.items():
        assert "secret" not in id_ and one[id_]["split"] == plain[original]["split"]
        assert (tmp_path / "one" / one[id_]["audio"]).samefile(telling / old[original]["audio"])
    guesses = write(tmp_path / "guesses.json", json.dumps(originals))
    assert reported("score", "lrs2-id", tmp_path / "one", guesses)["metrics"]["wer"] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--private=0.95"], "public split"),
        (["--speakers=whole"], "speaker"),
        (["--opaque-ids"], "new.ids.csv"),
    ],
)
def test_a_refusal_changes_nothing(telling, tmp_path, options, cause):
    key = write(tmp_path / "new.ids.csv", "an older key")
    done = avboard("dataset", "split", telling, tmp_path / "new", *options)
    assert done.exit_code == 1 and cause in done.stderr
    assert set(tmp_path.iterdir()) == {telling, key} and key.read_text() == "an older key"


def test_every_missing_file_is_named(telling, tmp_path):
    for name in (names := ("secret3.wav", "secret7.wav")):
        (telling / name).unlink()
    assert all(name in avboard("dataset", "split", telling, tmp_path / "new").stderr for name in names)


def test_only_the_printed_seed_repeats_the_default_draw(tmp_path):
    old = write_set(tmp_path / "old", spoken(100))
    seed = reported("dataset", "split", old, tmp_path / "one")["seed"]
    reported("dataset", "split", old, tmp_path / "two")
    assert seed in avboard("dataset", "split", old, tmp_path / "again", "--seed", seed).stdout
    assert manifest_of(tmp_path / "again") == manifest_of(tmp_path / "one") != manifest_of(tmp_path / "two")


def test_splitting_again_says_what_was_open(tmp_path):
    old = write_set(tmp_path / "old", [u | {"split": "sample"} for u in spoken(20)])
    assert "now rank (19)" in reported("dataset", "split", old, tmp_path / "new")["notices"][0]
