import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.groups import Grouping, usual_bins
from evaluator.messages import Refusal
from evaluator.readers.manifest import parse_manifest, read_test_set

FIRST = '{"id": "a", "speaker": "s", "text": "x"}\n\n'


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "b", "text": "x"', "not valid JSON"),
        ('["b", "x"]', "not a JSON object"),
        ('{"speaker": "s", "text": "x"}', '"id" is missing'),
        ('{"id": " ", "speaker": "s", "text": "x"}', '"id" is missing'),
        ('{"id": "b", "speaker": "s"}', '"text" is missing'),
        ('{"id": "b", "speaker": "s", "text": null}', '"text" is missing'),
        ('{"id": "b", "text": "x"}', '"speaker" is missing'),
        ('{"id": "a", "speaker": "s", "text": "x"}', 'the id "a" is already on line 1'),
        ('{"id": "b", "speaker": "s", "text": 5}', '"text" must be text'),
        ('{"id": "b", "speaker": "s", "text": "x", "split": "test"}', '"split" is "test"'),
        ('{"id": "b", "speaker": "s", "text": "x", "room": [1]}', '"room" must be text, a number'),
        ('{"id": "b", "speaker": "s", "text": "x", "audio": "../b.wav"}', "leaves the test set"),
        ('{"id": "b", "speaker": "s", "text": "x", "video": "/b.mp4"}', "leaves the test set"),
        ('{"id": "b", "speaker": "s\\u0000", "text": "x"}', "control character"),
        ('{"id": "b", "speaker": "s", "Text": "x", "text": "y"}', '"text" is also there as "Text"'),
    ],
)
def test_a_fault_is_refused_with_its_line(line, cause):
    with pytest.raises(Refusal) as caught:
        parse_manifest((FIRST + line).encode(), "manifest.jsonl", ["text"])
    assert str(caught.value).startswith("manifest.jsonl, line 3: ")
    assert cause in str(caught.value)


def test_an_absent_or_empty_manifest(tmp_path):
    with pytest.raises(Refusal, match=r"A test set is a folder with a manifest\.jsonl"):
        read_test_set(tmp_path)
    (tmp_path / "manifest.jsonl").write_text("\n")
    with pytest.raises(Refusal, match="has no utterances"):
        read_test_set(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_manifest_as_people_save_it(encoding):
    text = '{"ID": 7, "Speaker": " 甲 ", "text": "今天天气很好", "Split": "Private", "snr": null}\r\n  \r\n'
    assert parse_manifest(text.encode(encoding), "m", ["text"]).utterances == [
        {"id": "7", "speaker": "甲", "text": "今天天气很好", "split": "private"}
    ]


def test_a_misspelt_split_cannot_publish_private_utterances():
    assert parse_manifest(b'{"id": "a", " SPLIT ": " PRIVATE "}', "m").splits == ["private"]


@given(st.dictionaries(st.text("ab/，汉 ", min_size=1).map(lambda id_: f"<{id_}>"), st.text(), min_size=1))
def test_any_ids_and_texts_come_back(texts):
    texts = {id_: text.replace("\ufeff", "") for id_, text in texts.items()}
    lines = (json.dumps({"id": id_, "text": text}, ensure_ascii=False) for id_, text in texts.items())
    test_set = parse_manifest("\n".join(lines).encode(), "m", ["text"])
    assert dict(zip(test_set.ids, test_set.column("text"), strict=True)) == texts


def with_column(name, values):
    lines = (json.dumps({"id": f"u{n}", name: value}) for n, value in enumerate(values))
    return parse_manifest("\n".join(lines).encode(), "m")


@pytest.mark.parametrize(
    ("name", "values", "sizes"),
    [
        ("snr", [0, 0.0, -0.0, "0", "0.0", 0.5, "0.50"], {"0": 5, "0.5": 2}),
        ("snr", ["2", "2.0", "n/a", None, float("nan")], {"2": 2, "n/a": 1, "(none)": 2}),
        ("noisy", [True, "true", "TRUE", False], {"false": 1, "true": 3}),
        ("session", ["1.1", "1.10", "06", "6", "7.0"], dict.fromkeys(["1.1", "1.10", "06", "6", "7.0"], 1)),
        ("room", ["caf\u00e9", "cafe\u0301", "NaN"], {"caf\u00e9": 2, "NaN": 1}),
        ("speaker", ["Zo\u00eb", "Zoe\u0308"], {"Zo\u00eb": 2}),
    ],
)
def test_spellings_of_one_value_make_one_group(name, values, sizes):
    partition = Grouping((name,)).partition(with_column(name, values))
    assert {label: size for [label], size in zip(partition.groups, partition.sizes, strict=True)} == sizes


def test_groups_that_differ_only_in_case_are_refused():
    with pytest.raises(Refusal, match='"Hall", "hall", which differ only in letter case'):
        Grouping(("room",)).check(with_column("room", ["hall", "Hall", "yard"]))


def test_overlaps_from_a_spreadsheet_get_their_bins():
    test_set = with_column(" Overlap", [f"0.{n}0" for n in range(8)])
    bins = usual_bins(["overlap"], test_set)
    assert Grouping(("overlap",), bins).partition(test_set).sizes == [3, 2, 3]


def test_a_path_from_windows():
    assert with_column("audio", ["wav\\a.wav"]).column("audio") == ["wav/a.wav"]
