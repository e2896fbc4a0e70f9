"""The same hypotheses give the same result, however they were saved."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from evaluator.normalisers import normalise_english
from evaluator.readers.text import decode
from evaluator.scoring import score
from tests.library.reading import read, refusal, words
from tests.support.data import SYSTEMS, counts, expected_counts, read_system
from tests.support.formats import FORMATS, lines, whisper_files, zipped

AWKWARD = {
    "6330311066473698535/00011": "NA",
    "6330311066473698535/00012": "null",
    "S037T2，3E000N00202": "007",
    "007": "",
    "0": 'He said (twice), "no; thanks"',
    "1": "text",
    "NA": "nan",
}


@pytest.mark.parametrize("format_", FORMATS)
def test_each_real_system_gives_its_counts(librispeech, tmp_path, format_):
    for system in SYSTEMS:
        name, data = FORMATS[format_](read_system(librispeech, system))
        (tmp_path / name).write_bytes(data)
        assert counts(score("lrs2-id", librispeech, tmp_path / name).metrics) == expected_counts(
            librispeech, system
        )


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_windows_file_with_curly_apostrophes(librispeech, tmp_path, system):
    hypotheses = {
        id_: text.replace("'", "’").upper() for id_, text in read_system(librispeech, system).items()
    }
    (tmp_path / "hyp.txt").write_bytes(lines("", "{id} {text}", "cp1252", "\r\n")(hypotheses)[1])
    report = score("lrs2-id", librispeech, tmp_path / "hyp.txt")
    assert counts(report.metrics) == expected_counts(librispeech, system)
    assert "read as cp1252" in str(report.notices[0])


def test_a_folder_on_disk(librispeech, tmp_path):
    (tmp_path / "out").mkdir()
    for path, content in whisper_files(read_system(librispeech, "b1"), "txt").items():
        (tmp_path / path).write_bytes(content)
    assert counts(score("lrs2-id", librispeech, tmp_path).metrics) == expected_counts(librispeech, "b1")


@pytest.mark.parametrize("format_", FORMATS)
def test_awkward_ids_and_texts_stay_text(format_):
    name, data = FORMATS[format_](AWKWARD)
    assert normalise_english(read(data, name, list(AWKWARD)).texts) == normalise_english(
        list(AWKWARD.values())
    )


@pytest.mark.parametrize("format_", FORMATS)
@settings(max_examples=15)
@given(st.lists(st.text("abcé汉 ,.'?", max_size=25).map(lambda text: f"x{text}"), min_size=1, max_size=6))
def test_any_hypotheses_come_back(format_, texts):
    hypotheses = {f"clip-{number}": text for number, text in enumerate(texts)}
    name, data = FORMATS[format_](hypotheses)
    if format_ == "kaldi-gb18030":
        data = (data.decode("gb18030") + "extra 一两个字不足以判断文件的编码\n").encode("gb18030")
    assert normalise_english(read(data, name, list(hypotheses)).texts) == normalise_english(texts)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")) | st.text("éРл试№“😀 u1"))
def test_valid_utf8_always_reads_as_utf8(text):
    decoded = decode(text.encode(), "hyp.txt")
    assert (decoded.text, decoded.notices) == (text, [])


@pytest.mark.parametrize(
    "content",
    [
        "u1 a b\nu2\nu3 c",
        "u1\ta b\nu2\nu3 c",
        "u1\ta\tb\nu2\t\nu3\tc\n",
        "id text\nu1 a b\nu2\nu3 c\n",
        "U1 a b\nU2\nU3 c\n",
        "u1 a\u2028b\nu2\nu3 \x1b[32mc\x1b[0m\n",
        "a b (u1)\n(u2)\nc(u3)\n",
        "u1,a,b\nu2,\nu3,c\n",
        'id,text\nu1,"a\nb"\n,\nu2,\nu3,c\n',
        "sep=;\nid; text;\nu1; a b;\nu2; ;\nu3; c;\n;;\n",
        "id,speaker,text,seconds\nu1,s 1,a b,1\nu2,s 1,,2\nu3,s 1,c,3\n",
        "id,ref,hyp\n1,u1,x,a b\n2,u2,y,\n3,u3,z,c\n",
        "id,text,label_pred\nu1,x,a b\nu2,y,\nu3,z,c\n",
        "u1\ta b\t0.93\nu2\t\nu3\tc\n",
        "u1,a b,0.9\nu2,,0.1\nu3,c,0.5\n",
        "u1;a b;0,93\nu2;\nu3;c\n",
        "Results\n\nUtterance ID   Hypothesis\nu1 a b\nu2\nu3 c\n",
        "Audio visual results of run 7\nu1 a b\nu2\nu3 c\n",
        "编号：识别结果\nu1：a b\nu2：\nu3：c\n",
        '"id" "hyp"\n"1" "u1" "a b"\n"2" "u2" ""\n"3" "u3" "c"\n',
        "id,text,hyp_1\nu1,x,a b\nu2,y,\nu3,z,c\n",
        "id,text,Hypothesis (beam 5)\nu1,x,a b\nu2,y,\nu3,z,c\n",
        "id,whisper,date\nu1,a b,2027-01-10\nu2,,2027-01-10\nu3,c,2027-01-11\n",
        "id,hyp\nu1,a b\nid,hyp\nu2,\nu3,c\n",
        '{"u1": "\\u001b[32ma b\\u001b[0m", "u2": "", "u3": "c"}',
        '{"id": ["u1", "u2", "u3"], "hyps": ["a b", "", "c"], "wers": {"u1": 0, "u2": 1, "u3": 0}}',
        '{"args": [], "data": [{"id": "u1", "text": "a b"}, {"id": "u2", "text": ""}, '
        '{"id": "u3", "text": "c"}]}',
        '```json\n{"u1": "a b", "u2": null, "u3": "c"}\n```\n',
    ],
)
def test_files_as_people_type_them(content):
    assert words(content) == ["a b", "", "c"]


@pytest.mark.parametrize("header", [",id,hyp\n", ""])
def test_numeric_ids_are_not_mistaken_for_the_index_column(header):
    assert words(header + "0,2,c\n1,0,a\n2,1,b\n", ids=["0", "1", "2"]) == ["a", "b", "c"]


@pytest.mark.parametrize("content", ["clip one hello\nclip (2) you", "hello (clip one)\nyou (clip (2))"])
def test_ids_with_spaces_and_brackets(content):
    assert words(content, ids=["clip one", "clip (2)"]) == ["hello", "you"]


def test_ids_that_differ_only_in_case_or_folder_stay_apart():
    ids = ["a", "A", "s1/x", "s2/x"]
    assert words("w/A.wav 2\nw/a.wav 1\nout/s2/x.wav 4\nout/s1/x.wav 3", ids=ids) == ["1", "2", "3", "4"]
    assert refusal("a 1\nA 2\nx 3\ns2/x 4", ids=ids).code == "missing_ids"


def test_extra_ids_are_ignored_with_a_notice_even_when_they_come_first():
    transcripts = read("".join(f"dev{n} word\n" for n in range(3000)) + "u1 a\nu2 b\nu3 c\n")
    assert transcripts.texts == ["a", "b", "c"]
    assert str(transcripts.notices[0]).startswith(
        'Ids that are not in the test set were ignored (3,000): "dev0"'
    )


def test_stray_quotation_marks_do_not_swallow_an_extra_row():
    assert words('u1\t"a\ndev9\tother words"\nu2\tb\nu3\tc\n') == ['"a', "b", "c"]


def test_a_hypothesis_that_runs_over_its_line_gets_a_notice():
    assert [notice.code for notice in read("u1 a\nand more\nu2 b\nu3 c\n").notices] == [
        "extra_ids",
        "lines_without_ids",
    ]
    assert [notice.code for notice in read("Title\nu1 a\nu9 x\nu2 b\nu3 c\n").notices] == ["extra_ids"]


def test_a_zip_from_chinese_windows():
    texts = {"甲一": "你好", "乙二": "今天的天气很不错", "丙三": "我们一起去学校"}
    # zipfile always writes UTF-8 names, so placeholders of the same length are swapped afterwards.
    data = zipped({f"@@@{n}.txt": text.encode("gb18030") for n, text in enumerate(texts.values())})
    for number, id_ in enumerate(texts):
        data = data.replace(f"@@@{number}".encode(), id_.encode("gb18030"))
    assert words(data, "结果.zip", list(texts)) == list(texts.values())


def test_a_folder_with_terminal_colours():
    assert words(zipped({"u1.txt": "\x1b[32ma\x1b[0m", "u2.txt": "b", "u3.txt": "c"})) == ["a", "b", "c"]


def test_a_folder_of_utf16_files():
    assert words(zipped({f"u{n}.txt": f"word\r\n{n}".encode("utf-16") for n in (1, 2, 3)})) == [
        "word 1",
        "word 2",
        "word 3",
    ]


def test_a_workbook_with_a_title_a_notes_sheet_numbers_and_text_like_a_formula():
    book = Workbook()
    book.active.append(["Notes on the run"])
    sheet = book.create_sheet("results")
    for row in [["Run 7"], [], ["ID", "Text"], [1, 42], [2.0, "=1+1"], [3, None]]:
        sheet.append(row)
    book.save(out := io.BytesIO())
    assert words(out.getvalue(), "hyp.xlsx", ["1", "2", "3"]) == ["42", "=1+1", ""]


def test_json_numbers_stay_as_written():
    assert words('[{"id": 1, "text": 1.50}]', ids=["1"]) == ["1.50"]
    assert words(json.dumps({"id": "u1", "text": "alone"}), ids=["u1"]) == ["alone"]


def test_an_output_beside_a_reference_called_text():
    assert words("id,text,model_output\nu1,x y,a b\nu2,y z,b c\nu3,z x,\n") == ["a b", "b c", ""]
