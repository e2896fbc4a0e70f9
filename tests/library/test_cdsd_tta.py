import random
import statistics

import jiwer
import opencc
import pandas as pd
import pytest
from scipy import stats

from evaluator.messages import Refusal
from evaluator.scoring import score
from tests.support.data import as_tsv, counts, read_manifest, write_manifest, write_tsv
from tests.support.formats import FORMATS, tarred, zipped

STEPS = (0, 1, 3, 5, 10)


def write_steps(folder, errors_by_step, length=10):
    """An utterance for each speaker, and hypotheses with just so many errors."""
    speakers = range(len(errors_by_step[0]))
    write_manifest(
        folder / "set", [{"id": f"u{n}", "speaker": f"{n:02}", "text": "对" * length} for n in speakers]
    )
    for step, errors in errors_by_step.items():
        hypotheses = {f"u{n}": "错" * errors[n] + "对" * (length - errors[n]) for n in speakers}
        write_tsv(folder / "run" / f"steps_{step}.tsv", hypotheses)
    return folder / "set", folder / "run"


@pytest.fixture(scope="module")
def references(aishell):
    return {utterance["id"]: utterance["text"] for utterance in read_manifest(aishell)}


@pytest.mark.parametrize(
    "rewrite",
    [str, " ".join, "\u3000".join, lambda t: f"<sil>“{t[:2]}，{t[2:5]}、{t[5:]}！”…"],
    ids=["plain", "spaces", "wide spaces", "marks"],
)
def test_spaces_punctuation_and_tags_cost_nothing(aishell, references, tmp_path, rewrite):
    path = write_tsv(tmp_path / "hyp.tsv", {id_: rewrite(text) for id_, text in references.items()})
    assert counts(score("cdsd-tta", aishell, path).metrics) == [0, 0, 0, sum(map(len, references.values()))]


@pytest.mark.parametrize("separator", ["", " ", "，"])
def test_traditional_characters_cost_only_what_opencc_cannot_undo(aishell, references, tmp_path, separator):
    to_traditional, to_simplified = opencc.OpenCC("s2t").convert, opencc.OpenCC("t2s").convert
    traditional = {id_: to_traditional(text) for id_, text in references.items()}
    expected = jiwer.cer(
        *([to_simplified(text).upper() for text in side.values()] for side in (references, traditional))
    )
    path = write_tsv(tmp_path / "hyp.tsv", {id_: separator.join(text) for id_, text in traditional.items()})
    assert score("cdsd-tta", aishell, path).metrics["cer"] == pytest.approx(100 * expected)
    assert expected < 0.001 < 0.25 < jiwer.cer(list(references.values()), list(traditional.values()))


@pytest.mark.parametrize("format_", ["kaldi", "kaldi-gb18030", "kaldi-utf-16", "sclite", "xlsx", "av-hubert"])
def test_damaged_references_give_jiwers_counts(aishell, references, tmp_path, format_):
    rng, simplify = random.Random(1), opencc.OpenCC("t2s").convert
    hypotheses = {
        id_: "".join(rng.choice([c] * 6 + ["", "错", c + "啊"]) for c in text)
        for id_, text in references.items()
    }
    name, data = FORMATS[format_](hypotheses)
    (tmp_path / name).write_bytes(data)
    expected = jiwer.process_characters(
        *(list(map(simplify, side.values())) for side in (references, hypotheses))
    )
    metrics = score("cdsd-tta", aishell, tmp_path / name).metrics
    assert counts(metrics)[:3] == [expected.substitutions, expected.deletions, expected.insertions]
    assert metrics["cer"] == pytest.approx(100 * expected.cer)


@pytest.mark.parametrize(
    ("system", "steps", "t", "p"), [("ViSpeR", 10, 2.4891, 0.04165), ("AS-3", 3, 3.9764, 0.005348)]
)
def test_the_papers_table_gives_its_t_test_and_deltas(published, tmp_path, system, steps, t, p):
    table = pd.read_csv(published / "cdsd_cer_by_speaker.csv").query("system == @system")
    errors = {step: [round(10 * rate) for rate in table[f"steps_{step}"]] for step in STEPS}
    report = score("cdsd-tta", *write_steps(tmp_path, errors, length=1000), declarations={"steps": steps})
    assert report.metrics["adaptation_t"] == pytest.approx(t, abs=5e-5)
    assert report.metrics["adaptation_p"] == pytest.approx(p, rel=1.2e-4)
    speakers = report.groups["speaker"].values()
    assert [scores["cer_steps_0"] for scores in speakers] == pytest.approx(list(table["steps_0"]))
    assert [scores["cer_best_reduction"] for scores in speakers] == pytest.approx(
        list(table["printed_delta"])
    )


def test_the_step_table_by_arithmetic(tmp_path):
    errors = {0: [6, 4, 5], 1: [2, 5, 5], 3: [5, 1, 7], 10: [7, 5, 6]}
    report = score("cdsd-tta", *write_steps(tmp_path, errors), declarations={"steps": "3"})
    test = stats.ttest_rel(errors[0], errors[3])
    assert report.metrics == pytest.approx(
        {
            "cer": 130 / 3,
            "cer_steps_0": 50,
            "cer_steps_1": 40,
            "cer_steps_3": 130 / 3,
            "cer_steps_10": 60,
            "cer_reduction": 20 / 3,
            "cer_relative_reduction": 40 / 3,
            "cer_best_reduction": 10,
            "adaptation_t": test.statistic,
            "adaptation_df": 2,
            "adaptation_p": test.pvalue,
            "utterance_reduction_mean": 20 / 3,
            "utterance_reduction_sd": statistics.stdev([10, 30, -20]),
            "utterances_improved": 2,
            "utterances_worsened": 1,
            "substitutions": 13,
            "deletions": 0,
            "insertions": 0,
            "reference_length": 30,
        }
    )
    assert [scores["cer_best_reduction"] for scores in report.groups["speaker"].values()] == [40, 30, 0]


def test_the_largest_step_ranks_by_default_even_when_it_is_worse(tmp_path):
    report = score("cdsd-tta", *write_steps(tmp_path, {0: [1, 1], 1: [2, 2], 10: [3, 14]}))
    assert report.declarations == {"steps": 10, "training": "undeclared"}
    assert [report.metrics[key] for key in ("cer", "cer_reduction", "cer_best_reduction")] == [85, -75, -10]


def test_equal_reductions_give_a_reason_and_no_p_value(tmp_path):
    report = score("cdsd-tta", *write_steps(tmp_path, {0: [2, 3, 6], 5: [1, 2, 5]}, length=7))
    assert "adaptation_p" not in report.metrics
    assert report.unavailable["adaptation_p"].code == "no_spread"


def test_one_file_is_no_adaptation(tmp_path):
    test_set, run = write_steps(tmp_path, {0: [1, 2], 5: [15, 15]})
    report = score("cdsd-tta", test_set, run / "steps_5.tsv")
    assert (report.metrics["cer"], report.declarations["steps"]) == (150, 0)
    assert "cer_reduction" not in report.metrics
    assert [notice.code for notice in report.notices] == ["one_step_only"]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_steps_in_an_archive_in_mixed_formats(tmp_path, pack):
    test_set, _ = write_steps(tmp_path, {0: [0]}, length=2)
    files = {"steps_10/Steps_0.JSON": b'{"u0": ""}', "steps_10/step-3/u0.txt": "对".encode(), "README": b"?"}
    (tmp_path / "upload").write_bytes(pack(files))
    metrics = score("cdsd-tta", test_set, tmp_path / "upload").metrics
    assert (metrics["cer_steps_0"], metrics["cer_steps_3"]) == (100, 50)


@pytest.mark.parametrize(
    ("names", "declared", "code"),
    [
        (["steps_1.tsv", "steps_3.tsv"], {}, "missing_step_0"),
        (["steps_0.tsv", "steps_2.tsv"], {}, "unknown_step"),
        (["steps_0.tsv", "steps_10 (1).tsv"], {}, "unknown_step"),
        (["steps_0.tsv", "adapted.tsv"], {}, "unknown_step"),
        (["steps_0.tsv", "steps_0.csv"], {}, "repeated_step"),
        (["steps_0.tsv", "steps_1.tsv"], {"steps": 5}, "declared_step_missing"),
        (["steps_0.tsv"], {"steps": 2}, "bad_declaration"),
        (["steps_0.tsv"], {"steps": True}, "bad_declaration"),
        (["steps_0.tsv"], {"step": 0}, "bad_declaration"),
    ],
)
def test_faulty_steps_are_refused(tmp_path, names, declared, code):
    test_set, _ = write_steps(tmp_path, {0: [0]})
    (tmp_path / "upload.zip").write_bytes(zipped(dict.fromkeys(names, as_tsv({"u0": "对"}))))
    with pytest.raises(Refusal) as caught:
        score("cdsd-tta", test_set, tmp_path / "upload.zip", declarations=declared)
    assert caught.value.message.code == code


def test_every_step_must_cover_the_test_set(tmp_path):
    test_set, run = write_steps(tmp_path, {0: [0, 0], 10: [0, 0]})
    write_tsv(run / "steps_1.tsv", {"u0": "对"})
    with pytest.raises(Refusal, match=r'"steps_1\.tsv" lacks 1 of the 2'):
        score("cdsd-tta", test_set, run)
