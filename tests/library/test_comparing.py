import csv
import io
import json
import re
from collections import defaultdict
from xml.etree import ElementTree

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaluator.analysis.alignment import align
from evaluator.charts import Chart, Series, draw, pareto_front
from evaluator.messages import Refusal
from evaluator.protocols.base import Metric
from evaluator.published import TABLES
from evaluator.scoring import compare
from evaluator.tables import ResultRow, ResultTable, as_csv, as_latex
from tests.support.bundles import mixed_set, write_extractor
from tests.support.data import ROOT, read_manifest, read_system, write_manifest, write_tsv
from tests.support.installation import run_program

WER = Metric("wer", "WER", "", "lower")


def by_speaker(folder, system):
    heard, counts = read_system(folder, system), defaultdict(lambda: np.zeros(2))
    for row in read_manifest(folder):
        said = jiwer.process_words(row["text"].lower(), heard[row["id"]].lower())
        counts[row["speaker"]] += (
            said.substitutions + said.deletions + said.insertions,
            len(said.references[0]),
        )
    return np.array(list(counts.values())).T


@pytest.mark.parametrize("other", ["b2", "s5"])
def test_real_systems_compare_as_scipy_and_jiwer_say(librispeech, other):
    paths = [librispeech / f"systems/{name}.tsv" for name in ("b1", other)]
    found = json.loads(run_program("avboard", "compare", "lrs2-id", librispeech, *paths, "--json").stdout)
    (errors_a, words), (errors_b, _) = by_speaker(librispeech, "b1"), by_speaker(librispeech, other)
    t_test = stats.ttest_rel(errors_a / words, errors_b / words)
    flips = stats.permutation_test(
        [errors_a - errors_b], np.sum, permutation_type="samples", n_resamples=99_999, rng=0
    )
    assert found["difference"] == pytest.approx(100 * (errors_a - errors_b).sum() / words.sum())
    assert found["paired_t"] == pytest.approx({"t": t_test.statistic, "df": 32, "p": t_test.pvalue})
    assert found["sign_flip"]["p"] == pytest.approx(flips.pvalue, abs=1e-4 + 4 * np.sqrt(flips.pvalue / 9999))
    assert found["interval"][0] < found["difference"] < found["interval"][1]
    assert sum(group["contribution"] for group in found["groups"]["speaker"].values()) == pytest.approx(
        found["difference"]
    )


def two_systems(folder, speakers, labelled=True):
    rows = [
        {"id": f"u{n}", "text": "a b c d"} | ({"speaker": f"s{n}"} if labelled else {})
        for n in range(speakers)
    ]
    files = [
        write_tsv(folder / f"{name}.tsv", {row["id"]: text for row in rows})
        for name, text in (("worse", "a b"), ("better", "a b c"))
    ]
    return write_manifest(folder / "set", rows), *files


@pytest.mark.parametrize(("labelled", "units"), [(True, "speakers"), (False, "utterances")])
def test_too_few_speakers_gives_that_sentence_and_no_p_value(tmp_path, labelled, units):
    found = compare("lrs2-id", *two_systems(tmp_path, 5, labelled)).to_json()
    assert (found["difference"], found["relative_percent"]) == (25, 100)
    assert (found["interval"], found["sign_flip"], found["paired_t"]) == (None, None, None)
    assert found["verdict"].startswith(f"There are too few {units} (5)")


def test_the_verdict_is_a_sentence(tmp_path):
    said = run_program("avboard", "compare", "lrs2-id", *two_systems(tmp_path, 6)).stdout
    assert said.startswith(
        "better.tsv is better than worse.tsv by 25.00 in WER, which is unlikely to be chance (p = 0.0312)."
    )
    with pytest.raises(Refusal, match="not a sum over utterances"):
        compare("lrs2-id", *two_systems(tmp_path, 6), metric="wer_speaker_mean")


def test_higher_is_better_for_audio(tmp_path):
    test_set = mixed_set(tmp_path / "set", public=6)
    smooth, same = (
        write_extractor(tmp_path / name, f"return np.convolve(mixture, np.ones({taps}), 'same')")
        for name, taps in (("a", 9), ("b", 1))
    )
    found = compare("realssa-sim", test_set, smooth, same, jobs=1)
    assert (found.verdict()[:18], found.difference > 9, found.relative_percent) == (
        "A is better than B",
        True,
        None,
    )


def test_a_table_of_local_results(tmp_path):
    test_set, *systems = two_systems(tmp_path, 6)
    for system in systems:
        system.with_suffix(".json").write_text(
            run_program("avboard", "score", "lrs2-id", test_set, system, "--json").stdout, "utf-16"
        )
    results = [system.with_suffix(".json") for system in systems]
    latex = run_program("avboard", "table", *results, "--name", "a_b%", "--columns", "wer").stdout
    assert "on set, public split." in latex
    assert r"a\_b\% & 50.00 {\scriptsize [50.00, 50.00]} \\" + "\n" + r"better & \textbf{25.00}" in latex
    assert run_program("avboard", "table", *results, "--format", "csv").stdout.startswith(
        "\ufeffname,wer,wer_low,wer_high,"
    )

    write_manifest(test_set, read_manifest(test_set)[1:])
    results[0].write_text(run_program("avboard", "score", "lrs2-id", test_set, systems[0], "--json").stdout)
    assert "Only scores on one test set compare" in run_program("avboard", "table", *results, status=1).stderr
    assert "is not a result" in run_program("avboard", "table", systems[0], status=1).stderr


@given(st.text(st.sampled_from('=+-@\\{}%$&#_^~[]*,"a1 中'), min_size=1, max_size=8))
def test_any_name_stays_text(name):
    table = ResultTable([WER], [ResultRow(name, {"wer": -1.5})], name, {})
    [_, (cell, score)] = csv.reader(io.StringIO(as_csv(table)))
    assert (cell in (name, "'" + name), cell.lstrip()[:1] in ("=", "+", "-", "@"), score) == (
        True,
        False,
        "-1.5",
    )
    row = as_latex(table).splitlines()[8].rpartition(" & ")[0]
    assert not set(re.sub(r"\\text[a-z]+\{\}|\\[#$%&_{}]|\{[\[*]\}", "", row)) & set("\\{}%$&#_^~[*")


@given(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=9)] * 2)
def test_an_alignment_has_jiwers_counts(reference, hypothesis):
    pairs, expected = (
        align(reference, hypothesis),
        jiwer.process_words(" ".join(reference), " ".join(hypothesis)),
    )
    counts = [sum(pair.kind == kind for pair in pairs) for kind in ("substitution", "deletion", "insertion")]
    assert counts == [expected.substitutions, expected.deletions, expected.insertions]
    assert ["".join(side) for side in list(zip(*pairs, strict=True))[1:]] == [
        "".join(reference),
        "".join(hypothesis),
    ]


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), max_size=9))
def test_the_front_holds_just_the_unbeaten(points):
    unbeaten = {
        n for n, p in enumerate(points) if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)
    }
    assert set(pareto_front([cost for cost, _ in points], [loss for _, loss in points])) == unbeaten


@pytest.mark.parametrize("kind", ["lines", "bars", "heat", "front"])
def test_names_stay_text_in_a_chart(kind):
    names, x = ["<b>$x^2$", "_唇读&"], [1, 2] if kind == "front" else ["p", "q"]
    svg = draw(
        Chart(
            kind,
            "x",
            "y",
            [Series(name, x[n:] if kind == "front" else x, [2 - n, None]) for n, name in enumerate(names)],
        )
    )
    assert set(names) <= {element.text for element in ElementTree.fromstring(svg).iter()}


def test_the_report_shows_the_worst_and_needs_no_other_file(tmp_path):
    rows = [{"id": f"<i>{n}", "speaker": "ab"[n % 2], "text": "the cat sat"} for n in range(3)]
    heard = write_tsv(
        tmp_path / "h.tsv", {"<i>0": "the cat sat", "<i>1": "the hat sat", "<i>2": "hat sat down"}
    )
    run_program(
        "avboard",
        "score",
        "lrs2-id",
        write_manifest(tmp_path / "set", rows),
        heard,
        "--report",
        tmp_path / "r.html",
    )
    page = (tmp_path / "r.html").read_text()
    assert re.findall(r"<h3>&lt;i&gt;(\d)", page) == ["2", "1"]
    assert ("cat → hat" in page, "<i>" in page, re.findall(r'(?:src|href)="(?!data:)', page)) == (
        True,
        False,
        [],
    )

    arguments = (ROOT / "fixtures/demo-mixtures", ROOT / "fixtures/bundles/high-pass", "--metrics", "si_snri")
    run_program("avboard", "score", "realssa-sim", *arguments, "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert (page.count("<audio"), page.count("data:image/jpeg"), "Scenario by near" in page) == (24, 24, True)


def test_the_shipped_tables_are_the_published_ones(published):
    for path in published.glob("*.csv"):
        printed = path.read_text().replace("99.3,1.0,0.9", "99.3,,0.9")
        assert (ROOT / "evaluator/published" / path.name).read_text() == printed
    falcon = [dict(table.rows)["Falcon"] for table in TABLES if table.file == "realssa"]
    assert (falcon[0]["snri"], falcon[1]["dnsmos_ovrl_speechmos"]) == (8.2, 3.276)
    assert not {"sdri", "wer", "speaker_similarity"} & {*falcon[0], *falcon[1]}
