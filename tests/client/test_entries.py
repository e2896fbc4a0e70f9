from types import SimpleNamespace

import pytest

from avboard_client import language, waiting
from avboard_client.credentials import Credentials, normalise_url
from avboard_client.server import Server
from tests.client.test_display import WER


def test_a_description_travels_with_an_upload_in_chunks(avb, server, bundle):
    options = ["--link", "https://a.org", "--link", "https://b.org", "--visibility", "private"]
    avb("submit", "c", "t", bundle, "--training-condition", "open", *options)
    expected = {
        "links": ["https://a.org", "https://b.org"],
        "visibility": "private",
        "training_condition": "open",
    }
    assert server.upload.items() >= expected.items()
    assert avb("submit", "--from-trial", 6, *options).exit_code == 2


def test_status_tells_where_an_entry_stands(avb, server):
    server.submission |= {"queue_place": 3, "metrics": {}}
    assert avb("status", 7).stdout.splitlines()[1:] == [
        "Place in the queue: 3",
        "To wait for its scores, run: avb status 7 --wait",
    ]
    server.submission |= {"status": "scored", "queue_place": None}
    assert "blind" in avb("status", 7).stdout

    server.submission |= {"columns": [WER], "metrics": {"wer": 20}, "private_metrics": {"wer": 30}}
    server.submission |= {"visibility": "private", "disqualification": "Used \x1b[2Jthe references."}
    said = " ".join(avb("status", 7).stdout.split())
    assert (
        "(private, disqualified): Disqualified: Used the references. Public Private WER ↓ 20.0 30.0" in said
    )
    assert "blind" not in said


def test_scores_come_with_their_interval_and_without_the_operators_remedies(avb, server):
    server.submission |= {"status": "rejected", "message": "Stereo.", "unavailable": {"nisqa": "Install it."}}
    assert "nisqa" not in avb("status", 7).stdout
    server.submission |= {"status": "scored", "columns": [WER], "metrics": {"wer": 20}}
    server.submission |= {"intervals": {"wer": [15, 25]}}
    said = avb("status", 7).stdout
    assert "95% interval of WER: [15.0, 25.0]" in said
    assert said.endswith("Not measured: nisqa. Its page says why.\n")


@pytest.mark.parametrize("page", ["", "/", "/accounts/tokens/", "/challenges/c/tracks/t/?split=public"])
@pytest.mark.parametrize("url", ["https://avboard.invalid", "https://api", "https://avboard.invalid/lab"])
def test_a_login_takes_the_address_of_any_page(url, page):
    assert normalise_url(url + page) == url


def test_the_meter_shows_the_place_in_the_queue(monkeypatch, capsys):
    replies = iter([{"status": "queued", "progress": None, "queue_place": 4}, {"status": "failed"}])
    monkeypatch.setattr("avboard_client.progress.LOG_EVERY_SECONDS", 0)
    waiting.wait_for(SimpleNamespace(submission=lambda _: next(replies)), 1, False)
    assert capsys.readouterr().err == "Queued, place 4\n"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh-hans"),
        ({"LANG": "en_US", "LC_MESSAGES": "zh_SG", "LC_ALL": ""}, "zh-hans"),
        ({"LC_MESSAGES": "zh_CN", "LC_ALL": "C.UTF-8"}, "en"),
        ({"LANG": "中文\n"}, "en"),
        ({}, "zh-hans"),
    ],
)
def test_the_language_follows_the_locale(server, monkeypatch, variables, expected):
    monkeypatch.setattr(language, "os", SimpleNamespace(environ=variables))
    monkeypatch.setattr(language, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(language.locale, "getlocale", lambda: ("Chinese (Simplified)_China", "936"))
    assert Server(Credentials("", "")).http.headers["Accept-Language"] == expected


def test_cancelling_is_a_success_and_an_edit_needs_a_change(avb, server):
    done = avb("cancel", 7)
    assert (done.exit_code, done.stdout) == (0, "Submission 7 is cancelled: \nIt cost no quota.\n")
    assert avb("edit", 7).exit_code == 2
