"""The variables as operators type them, and the web server's guard on each request."""

import os
import runpy
import socket

import pytest

from evaluator.messages import Refusal
from leaderboard import webserver
from leaderboard.locations import PACKAGE


def settings_with(monkeypatch, **variables):
    monkeypatch.setattr(os, "environ", {**os.environ, **variables})
    return runpy.run_path(str(PACKAGE / "settings.py"))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("AVBOARD_MIN_FREE_MB", "1,024"),
        ("AVBOARD_UPLOAD_KEEP_HOURS", "2d"),
        ("AVBOARD_LEASE_SECONDS", "0"),
        ("AVBOARD_WEB_PROCESSES", "0"),
        ("AVBOARD_JOBS", "all"),
        ("AVBOARD_LOG_LEVEL", "loud"),
        ("AVBOARD_PUBLIC_URL", "https://example.org/avboard"),
        ("EMAIL_URL", "mail.example.org"),
    ],
)
def test_a_value_that_cannot_work_is_refused_by_name(monkeypatch, variable, value):
    with pytest.raises(Refusal, match=f"{variable} must"):
        settings_with(monkeypatch, **{"AVBOARD_PUBLIC_URL": "https://example.org", variable: value})


def test_values_are_read_as_they_were_meant(monkeypatch):
    found = settings_with(
        monkeypatch,
        AVBOARD_SECRET_KEY="$ecret",
        AVBOARD_JOBS="",
        AVBOARD_PUBLIC_URL="https://Board.Example.org:443/",
    )
    assert (found["SECRET_KEY"], found["JOBS"]) == ("$ecret", 0)
    assert found["CSRF_TRUSTED_ORIGINS"] == ["https://board.example.org"]


def test_no_request_waits_for_ever_on_a_silent_client():
    with socket.socket() as connection:
        webserver._guarded(lambda *_: [], {"gunicorn.socket": connection}, None)
        assert connection.gettimeout() == webserver.SILENCE_SECONDS
