"""Bad transcripts get the cause and the remedy, and never a traceback or a guess."""

import datetime
import gzip
import io
import json
import random
import tarfile
import zipfile
from contextlib import suppress

import pytest
from openpyxl import Workbook

from evaluator.messages import Message, Refusal
from tests.library.reading import IDS, read, refusal
from tests.support.formats import FORMATS, tarred, zipped

GOOD = "u1 a\nu2 b\nu3 c\n"


def workbook(*sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def tar_with_link():
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        link = tarfile.TarInfo("u1.txt")
        link.type, link.linkname = tarfile.SYMTYPE, "elsewhere"
        archive.addfile(link)
    return out.getvalue()


def bzip2_zip():
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("text", GOOD)
    return out.getvalue()


CASES = {
    "no bytes": (b"", "empty_file"),
    "blank lines": (" \r\n\n", "empty_file"),
    "only a mark": (b"\xef\xbb\xbf", "empty_file"),
    "only a header": ("id,text\n", "empty_file"),
    "empty object": ("{}", "empty_file"),
    "empty zip": (zipped({}), "empty_file"),
    "empty workbook": (workbook([]), "empty_file"),
    "noise": (random.Random(0).randbytes(4000), "unreadable"),
    "audio": (b"RIFF$\x00\x00\x00WAVEfmt \x10\x00\x00\x00", "unreadable"),
    "old workbook": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "unreadable"),
    "cut zip": (zipped({"text": GOOD})[:40], "unreadable"),
    "cut tar": (tarred({"text": GOOD.encode()})[:40], "unreadable"),
    "cut JSON": ('{"u1": "a", "u2": "b', "bad_json"),
    "Python's dict": ("{'u1': 'a'}", "bad_json"),
    "deep JSON": ("[" * 100_000, "unknown_json"),
    "texts without ids": ('["a", "b", "c"]', "unknown_json"),
    "n-best": ('{"u1": ["a", "b"], "u2": "b", "u3": "c"}', "hypothesis_not_text"),
    "missing": ("u1 a\nu3 c\n", "missing_ids"),
    "repeated": (GOOD + "u2 again\n", "repeated_ids"),
    "repeated as a path": (GOOD + "wavs/u2.wav again\n", "repeated_ids"),
    "repeated key": ('{"u1": "a", "u2": "b", "u3": "c", "u1": "d"}', "repeated_ids"),
    ".txt against .json": (
        zipped({f"{id_}.txt": "a" for id_ in IDS} | {"u1.json": '{"text": "b"}'}),
        "repeated_ids",
    ),
    "fairseq": ("a (None-0)\nb (None-1)\nc (None-2)\n", "fairseq_rows"),
    "NeMo references": (
        "\n".join(json.dumps({"audio_filepath": i, "text": "a"}) for i in IDS),
        "no_hypotheses",
    ),
    "NeMo half done": ('{"id": "u1", "pred_text": "a"}\n{"id": "u2", "text": "b"}', "no_hypotheses"),
    "AV-HuBERT references": (json.dumps({"utt_id": IDS, "ref": ["a", "b", "c"]}), "no_hypotheses"),
    "reference column": ("id,reference\nu1,a\nu2,b\nu3,c\n", "no_hypotheses"),
    "the inputs' manifest": (
        "\n".join(json.dumps({"id": i, "split": "public"}) for i in IDS),
        "no_hypotheses",
    ),
    "ids under a header": ("id\nu1\nu2\nu3\n", "no_hypotheses"),
    "spaced references": ("id ref\nu1 a\nu2 b\nu3 c\n", "no_hypotheses"),
    "wrapped references": (json.dumps({"references": dict.fromkeys(IDS, "a")}), "no_hypotheses"),
    "text beside a status": ("id,text,result\nu1,a b,ok\nu2,b c,ok\nu3,c d,ok\n", "ambiguous_columns"),
    "text beside a system": ("id,text,system\nu1,a,x a\nu2,b,y a\nu3,c,z a\n", "ambiguous_columns"),
    "text beside n-best": (
        json.dumps([{"id": i, "text": "a", "nbest": [f"x {i}"]} for i in IDS]),
        "ambiguous_columns",
    ),
    "unnamed speaker": ("u1\ts\ta b\nu2\ts\nu3\ts\tc\n", "ambiguous_columns"),
    "comma before a note": ("id,hyp,note\nu1,a, b,\nu2,b,\nu3,c,\n", "too_many_cells"),
    "many sheets": (workbook(*[[]] * 50), "several_sheets"),
    "uneven lists": (json.dumps({"utt_id": IDS, "hypo": ["a", "b"]}), "uneven_lists"),
    "two unnamed texts": ("u1\ta\tx\nu2\tb\ty\nu3\tc\tz\n", "ambiguous_columns"),
    "two hypotheses": ("id,hyp,pred\nu1,a,x\nu2,b,y\nu3,c,z\n", "ambiguous_columns"),
    "text beside a model": ("id,text,whisper\nu1,a,x a\nu2,b,y a\nu3,c,z a\n", "ambiguous_columns"),
    "spaced columns": ("id ref hyp\nu1 a x\nu2 b y\nu3 c z\n", "ambiguous_columns"),
    "spaced speaker": ("id speaker text\nu1 s a\nu2 s b\nu3 s c\n", "ambiguous_columns"),
    "spaced columns under a title": ("Run 7\n# id ref hyp\nu1 a x\nu2 b y\nu3 c z\n", "ambiguous_columns"),
    "columns between colons": ("id:ref:hyp\nu1:a:x\nu2:b:y\nu3:c:z\n", "ambiguous_columns"),
    "folded YAML": ("u1: a\n  b\nu2: b\nu3: c\n", "missing_ids"),
    "a count of predictions": ("id,text,n_pred\nu1,a,1\nu2,b,1\nu3,c,1\n", "ambiguous_columns"),
    "a score called result": ("id,whisper,result\nu1,a,0.5\nu2,b,1\nu3,c,0\n", "ambiguous_columns"),
    "dates beside references": ("id,ref,date\nu1,a,1/2/27\nu2,b,1/2/27\nu3,c,1/2/27\n", "no_hypotheses"),
    "joined in two orders": ("id,ref,hyp\nu1,x,a\nid,hyp,ref\nu2,b,y\nu3,c,z\n", "ambiguous_columns"),
    "formula error": ("id,hyp\nu1,#NAME?\nu2,b\nu3,c\n", "error_cell"),
    "error cell": (workbook([("u1", "#N/A")]), "error_cell"),
    "unquoted comma": ("id,ref,hyp\nu1,a, b,x\nu2,b,y\nu3,c,z\n", "too_many_cells"),
    "two sheets": (workbook([("u1", "a")], [("u1", "b")]), "several_sheets"),
    "date cell": (workbook([("u1", datetime.date(2027, 5, 5))]), "date_cell"),
    "two files": (zipped({"a.tsv": GOOD, "b.tsv": GOOD}), "several_files"),
    "path upwards": (zipped({"../text": GOOD}), "unsafe_path"),
    "absolute path": (tarred({"/text": GOOD.encode()}), "unsafe_path"),
    "link": (tar_with_link(), "unsafe_path"),
    "bzip2 zip": (bzip2_zip(), "unsupported_zip"),
    "looping output": (GOOD.strip() + " la" * 34_000, "utterance_too_long"),
}


@pytest.mark.parametrize("case", CASES)
def test_each_fault_has_its_code_and_names_the_file(case):
    content, code = CASES[case]
    message = refusal(content, "mine")
    assert message.code == code
    assert '"mine"' in str(message)
    assert str(Message.from_json(json.loads(json.dumps(message.to_json())))) == str(message)


@pytest.mark.parametrize(
    "content",
    [b"Rar!\x1a\x07\x01\x00", b"{\\rtf1 u1 a}", zipped({"word/document.xml": "", "other.xml": ""})],
    ids=["rar", "rtf", "docx"],
)
def test_another_format_is_called_so(content):
    assert "format that is not read" in str(refusal(content))


def test_json_under_a_comment_is_refused_as_json():
    assert refusal('// run 7\n{\n "u1": "a"\n}', "hyp.json").code == "bad_json"


def test_missing_ids_come_with_their_count_and_the_first_five():
    assert str(refusal("u0 a\n", ids=[f"u{n}" for n in range(1200)])) == (
        '"hyp.txt" lacks 1,199 of the 1,200 utterances: "u1", "u2", "u3", "u4", "u5", … The run may have '
        "stopped early or skipped empty results. Give every utterance an output, even an empty or silent one."
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("7,a\n8,b\n", "leading zeros"),
        ("x,a\ny,b\n", 'such as "y", is in'),
        ("007,a\noo8,b\n", 'such as "oo8"'),
    ],
)
def test_the_likely_cause_is_named(content, cause):
    assert cause in str(refusal(content, ids=["007", "008"]))


def test_strangers_ids_cannot_reach_a_terminal_or_the_database_raw():
    [notice] = read('{"u1": "a", "u2": "b", "u3": "c", "\\u001b]0;\\u0000\\ud800%(x)s": "d"}').notices
    assert str(notice).endswith('"\\x1b]0;\\x00\\ud800%(x)s".')


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda d: zipped({"a": d}), lambda d: tarred({"a": d})]
)
def test_the_size_limit_holds_packed_and_unpacked(pack):
    assert refusal(pack(GOOD.encode() + b" " * 2**20), transcript_mb=1).code == "too_large"


def test_text_that_a_workbook_stores_once_counts_each_time():
    assert refusal(workbook([("u1", "word " * 6000)] * 40), transcript_mb=1).code == "too_large"


def test_the_limits_on_files_and_rows():
    files = {f"{id_}.txt": b"a" for id_ in IDS}
    assert read(zipped(files), archive_files=3).texts == ["a"] * 3
    assert refusal(zipped(files), archive_files=2).code == "too_many_files"
    assert refusal(tarred(files), archive_files=2).code == "too_many_files"
    assert refusal(GOOD, transcript_rows=2).code == "too_many_rows"


@pytest.mark.parametrize("format_", FORMATS)
def test_damaged_files_are_read_or_refused(format_):
    name, data = FORMATS[format_]({"u1": "a b", "u2": "", "u3": "c"})
    rng = random.Random(format_)
    for _ in range(40):
        start = rng.randrange(len(data))
        patch = rng.choice([b"", rng.randbytes(2), b'"', b"\n", b"{", b"[", b",", b"null", b"\x00"])
        with suppress(Refusal):
            assert len(read(data[:start] + patch + data[start + rng.choice([0, 1, 2, 9]) :], name).texts) == 3
