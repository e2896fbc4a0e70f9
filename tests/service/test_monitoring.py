"""Metrics, outages, and the settings behind a TLS proxy."""

from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from leaderboard.challenges.models import Board
from leaderboard.files.disk import DiskStorage
from leaderboard.refusals import Unavailable
from leaderboard.submissions.models import Submission, Worker
from tests.service.scene import API, DESK, ORGANIZED, TRACK, Entrant, hypotheses
from tests.support.data import ROOT
from tests.support.installation import run_program

SCRAPER = {"Authorization": "Bearer scrape"}


def scrape():
    families = text_string_to_metric_families(Client().get("/metrics/", headers=SCRAPER).text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def database_away():
    def fail(*_):
        raise OperationalError("connection to db.internal refused")

    return connection.execute_wrapper(fail)


def test_metrics_are_off_without_a_token_and_need_it(client, settings):
    assert client.get("/metrics/", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "scrape"
    for headers in ({}, {"Authorization": "Bearer scrap"}):
        assert client.get("/metrics/", headers=headers).status_code == 401


def test_metrics_tell_of_queues_workers_and_failures_but_of_no_one(scene, settings):
    settings.METRICS_TOKEN, now = "scrape", timezone.now()
    scene.apply()
    lab = Entrant("secret-lab")
    failed, _ = (lab.enter(hypotheses())["id"] for _ in range(2))
    lab.send(hypotheses())
    lab.get("/secret-path/")
    Submission.objects.filter(id=failed).update(status="failed", fault="service")
    Submission.objects.update(created_at=now - timedelta(days=9))
    Board.objects.update(created_at=now - timedelta(hours=1))
    for name, queue, age, hindrance in (
        *(("a", "cpu", 0, None), ("b", "cpu", 0, {"code": "disk_full"})),
        *(("gone", "gpu", 1, {"code": "disk_full"}), ("r", "reaper", 0, None)),
    ):
        Worker.objects.create(name=name, queue=queue, seen_at=now - timedelta(hours=age), hindrance=hindrance)

    found = scrape()
    expected = {
        ("avboard_database_up",): 1,
        ("avboard_queued_jobs", "short"): 1,
        ("avboard_queued_jobs", "gpu"): 0,
        ("avboard_oldest_wait_seconds", "short"): pytest.approx(3600, abs=600),
        ("avboard_workers", "cpu"): 2,
        ("avboard_workers", "gpu"): 0,
        ("avboard_hindered_workers", "cpu"): 1,
        ("avboard_hindered_workers", "gpu"): 0,
        ("avboard_reapers",): 1,
        **{("avboard_submissions", status): 1 for status in ("queued", "scored", "failed")},
        ("avboard_failed_submissions", "service"): 1,
        ("avboard_requests_total", "POST", "api_submit", "201"): 3,
    }
    assert {key: found[key] for key in expected} == expected
    assert "secret" not in str(found)
    with database_away():
        assert scrape()[("avboard_database_up",)] == 0


def assert_unavailable(reply, text):
    assert (reply.status_code, reply["Retry-After"]) == (503, "10")
    assert text in reply.text and "db.internal" not in reply.text


def test_without_the_database_everything_says_so_and_then_recovers(scene):
    scene.apply()
    lab, paths = Entrant("lab"), ("/", TRACK, "/submissions/", "/no-such-page/", API + "board/")
    lab.raise_request_exception = False
    with database_away():
        for path in paths:
            assert_unavailable(lab.get(path), "cannot reach its database")
        assert lab.send(hypotheses()).json()["code"] == "no_database"
        assert (lab.get("/health/").status_code, lab.get("/health/").json()) == (
            503,
            {"status": "unavailable"},
        )
    assert [lab.get(path).status_code for path in (*paths, "/health/")] == [200, 200, 200, 404, 200, 200]


def test_without_the_bucket_uploads_say_so_and_cost_nothing(scene, chair, monkeypatch):
    def fail(*_):
        raise Unavailable("no_storage", "No bucket.")

    scene.apply()
    id_ = chair.enter(hypotheses())["id"]
    for method in ("_save", "_open"):
        monkeypatch.setattr(DiskStorage, method, fail)
    for path in (API + "submissions/", TRACK + "submit/"):
        assert_unavailable(chair.send(hypotheses(), path), "No bucket.")
    assert_unavailable(chair.get(f"/submissions/{id_}/file/"), "No bucket.")
    assert (Submission.objects.count(), chair.get(TRACK).status_code) == (1, 200)


def test_what_django_itself_refuses_is_told_as_any_other_error(scene, chair, monkeypatch):
    scene.apply()
    for reply, code in (
        (chair.get(API + "board/", headers={"Host": "board.example.org"}), "unknown_host"),
        (chair.send(hypotheses(), description="x" * 3_000_000), "too_large"),
        (chair.get(API + "board/?" + "&" * 1000), "too_large"),
    ):
        assert (reply.status_code, reply.json()["code"]) == (400, code)
    assert "AVBOARD_PUBLIC_URL" in chair.get("/", headers={"Host": "board.example.org"}).text
    chair.raise_request_exception = False
    monkeypatch.setattr(Board, "plan", None)
    page, reply = chair.get(TRACK), chair.get(API + "board/")
    assert (page.status_code, reply.status_code, reply.json()["code"]) == (500, 500, "server_error")
    assert "went wrong on our side" in page.text


def test_links_use_the_public_address_whatever_host_the_proxy_sends(scene, chair, settings):
    settings.PUBLIC_URL = site = "https://board.example.org:8443"
    scene.apply(top=ORGANIZED)
    lab = Entrant("lab")
    id_ = lab.enter(hypotheses())["id"]
    for reply in (
        lab.send(hypotheses()),
        lab.get(f"/api/v1/submissions/{id_}/"),
        lab.get("/api/v1/submissions/?page_size=1"),
        lab.get(f"/results/{id_}/"),
        lab.post("/accounts/tokens/", {"name": "laptop"}),
        chair.post(DESK + "entrants/", {"action": "reset", "user": lab.user.id}),
    ):
        assert site in reply.text and "testserver" not in reply.text


def test_the_deployment_checks_are_clean_behind_a_tls_proxy(tmp_path):
    environment = {
        "AVBOARD_DATA_DIR": str(tmp_path),
        "AVBOARD_PUBLIC_URL": "https://board.example.org",
        "DJANGO_SETTINGS_MODULE": "leaderboard.settings",
    }
    options = ("--deploy", "--fail-level", "DEBUG")
    done = run_program("python", ROOT / "manage.py", "check", *options, environment=environment)
    assert "no issues (2 silenced)" in done.stdout
