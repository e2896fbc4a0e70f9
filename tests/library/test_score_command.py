import json

import pytest

from tests.support.data import counts, expected_counts, write_manifest, write_tsv
from tests.support.installation import run_program


@pytest.fixture
def arguments(tmp_path):
    write_manifest(tmp_path, [{"id": "汉", "speaker": "[b]甲", "text": "a b c d", "snr": 3}])
    return ["score", "lrs2-id", tmp_path, write_tsv(tmp_path / "hyp.tsv", {"汉": "a x c d", "other": "y"})]


def test_json_has_the_documented_shape(librispeech):
    done = run_program("avboard", "score", "lrs2-id", librispeech, librispeech / "systems/b1.tsv", "--json")
    report = json.loads(done.stdout)
    assert (report["protocol"], round(report["metrics"]["wer"], 3)) == ("lrs2-id", 9.608)
    assert counts(report["metrics"]) == expected_counts(librispeech, "b1")
    assert len(report["groups"]["speaker"]) == 33
    assert (report["unavailable"], "utterances" in report) == ({}, False)


def test_the_options(arguments):
    options = (
        "--metrics wer --utterances --group snr --bins snr=0,5 --declare trained_on_lrs2=Yes --jobs 2 --json"
    )
    report = json.loads(run_program("avboard", *arguments, *options.split()).stdout)
    assert report["metrics"] == {"wer": 25}
    assert report["groups"] == {"snr": {"0 to <5": {"wer": 25}}}
    assert report["utterances"] == [{"id": "汉", "wer": 25}]
    assert report["declarations"] == {"trained_on_lrs2": True}


def test_tables_go_to_stdout_and_notices_to_stderr(arguments):
    done = run_program("avboard", *arguments)
    assert ["[b]甲", "25.00", "1", "0", "0", "4"] in [line.split() for line in done.stdout.splitlines()]
    assert "public split" in done.stdout
    assert "other" in done.stderr


def test_an_ascii_terminal_still_gets_its_table(arguments):
    assert "25.00" in run_program("avboard", *arguments, environment={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize(
    ("extra", "status", "cause"),
    [
        (["--metrics", "bleu"], 1, 'has no metric "bleu"'),
        (["--split", "private"], 1, 'has no "private" split'),
        (["--declare", "steps"], 2, "key=value"),
        (["--bins", "snr=low"], 2, "numbers"),
        (["--colour"], 2, "No such option"),
    ],
)
def test_refusals_exit_1_and_wrong_usage_2(arguments, extra, status, cause):
    done = run_program("avboard", *arguments, *extra, "--json", status=status)
    assert (done.stdout, cause in done.stderr) == ("", True)


def test_an_unknown_protocol_is_wrong_usage(arguments):
    assert "lrs2-id, cdsd-tta" in run_program("avboard", "score", "lrs3", *arguments[2:], status=2).stderr
