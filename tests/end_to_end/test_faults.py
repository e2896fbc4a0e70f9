"""Processes die and freeze, and every accepted submission is still scored once."""

import os
import shutil
import sqlite3
from contextlib import closing

import psutil
import pytest
import redis
from playwright.sync_api import expect

from tests.end_to_end.visiting import send_form, sign_up
from tests.support.data import require, write_manifest
from tests.support.installation import installed, wait_until
from tests.support.servers import Redis, running

HYPOTHESES = b"a one two\nb three\n"


@pytest.fixture
def site(stack, tmp_path):
    with installed(tmp_path, stack, AVBOARD_LEASE_SECONDS="2") as installation:
        utterances = [{"id": "a", "text": "one two"}, {"id": "b", "text": "three four"}]
        installation.add_challenge("c", write_manifest(tmp_path / "set", utterances))
        installation.token = installation.add_user("lab")
        yield installation


def assert_scored_once(site, id_, attempts):
    assert site.wait_for(id_, site.token)["metrics"]["wer"] == 25
    assert site.query("SELECT state, attempt FROM submissions_shard") == [("done", attempts)]
    assert site.query("SELECT count(*) FROM boards_aggregate") == [(1,)]
    assert len(site.board("c")) == 1


def hold_in_mid_job(site):
    """Swaps the stored upload for a pipe, so that a worker claims the job and then waits on its read."""
    id_ = site.upload("c", site.token, HYPOTHESES).json()["id"]
    [stored] = (site.folder / "data/files/uploads").iterdir()
    kept = stored.rename(site.folder / "kept")
    os.mkfifo(stored)
    worker, _ = site.start("worker")
    pipe = stored.open("wb")
    kept.replace(stored)
    assert site.api(f"submissions/{id_}/", site.token).json()["status"] == "running"
    return id_, worker, pipe


@pytest.mark.ci_stack("embedded")
def test_a_worker_killed_in_mid_job(site):
    site.serve("--no-workers")
    id_, worker, pipe = hold_in_mid_job(site)
    worker.kill()
    pipe.close()
    site.start("worker")
    assert_scored_once(site, id_, attempts=2)


def test_a_worker_frozen_past_its_lease(site):
    site.serve("--no-workers")
    id_, frozen, pipe = hold_in_mid_job(site)
    frozen.suspend()
    site.start("worker")
    assert_scored_once(site, id_, attempts=2)

    with pipe:
        pipe.write(HYPOTHESES)
    frozen.resume()
    frozen.terminate()
    frozen.wait(30)
    assert_scored_once(site, id_, attempts=2)


def test_a_broker_that_loses_its_messages(site):
    site.serve("--no-workers")
    id_ = site.upload("c", site.token, HYPOTHESES).json()["id"]
    if url := site.environment["REDIS_URL"]:
        assert redis.from_url(url).delete("short") == 1
    else:
        with closing(sqlite3.connect(site.folder / "data/broker.sqlite3", isolation_level=None)) as database:
            assert database.execute("DELETE FROM kombu_message").rowcount >= 1
    site.start("worker")
    assert_scored_once(site, id_, attempts=1)


def test_a_worker_outlasts_a_redis_that_becomes_a_replica_for_a_while(tmp_path):
    require(shutil.which("redis-server"), "Redis")
    with running(Redis) as server, installed(tmp_path, REDIS_URL=server.url) as site:
        client, (worker, log) = redis.from_url(server.url), site.start("worker")

        def listens():
            assert worker.poll() is None, log.read_text()
            return any(each["cmd"] == "brpop" for each in client.client_list())

        wait_until(listens)
        client.replicaof("127.0.0.1", server.port)
        wait_until(lambda: "Connection to broker lost" in log.read_text() or worker.poll() is not None)
        client.replicaof("no", "one")
        wait_until(listens)


@pytest.mark.ci_stack("embedded")
def test_serve_replaces_dead_children_and_leaves_none_behind(site):
    site.serve()
    for child in site.server.children():
        child.kill()
    wait_until(lambda: site.log.read_text().count("Starting another") == 4)
    id_ = site.upload("c", site.token, HYPOTHESES).json()["id"]
    assert_scored_once(site, id_, attempts=1)

    for stop in (psutil.Process.kill, psutil.Process.terminate):
        children = site.server.children(recursive=True)
        stop(site.server)
        assert psutil.wait_procs(children, timeout=30)[1] == []
        site.serve()
        assert site.board("c")[0]["metrics"]["wer"] == 25


@pytest.mark.ci_stack("embedded")
def test_the_submission_page_updates_itself(site, browser):
    site.serve("--no-workers")
    page = sign_up(browser, site, "patient", viewport={"width": 360, "height": 700})
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    (site.folder / "hyp.txt").write_bytes(HYPOTHESES)
    send_form(page, "c", site.folder / "hyp.txt")
    expect(page.locator("#status")).to_have_text("Queued")

    site.start("worker")
    expect(page.locator(".figure")).to_have_text("25.00", timeout=30_000)
    expect(page.locator("#status")).to_have_text("Scored")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert all(url.startswith(site.url) for url in requested)
