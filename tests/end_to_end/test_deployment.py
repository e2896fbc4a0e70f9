"""The processes and settings of docker-compose.yml, run directly: on a bucket, and with no shared disk."""

import json
import os
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import psutil
import pytest

from tests.support.data import ROOT, require
from tests.support.installation import POSTGRES, REDIS, installed, wait_until
from tests.support.mixed_load import boards_of, make_uploads, offer, send, values_of, write_challenge
from tests.support.servers import SeaweedFS, free_port, running

SECRETS = {
    "AVBOARD_PUBLIC_URL": "https://board.example.org",
    "AVBOARD_SECRET_KEY": "0123456789abcdef" * 4,
    "POSTGRES_PASSWORD": "p" * 64,
    "REDIS_PASSWORD": "r" * 64,
}
KINDS = ["tsv", "zip", "tar.gz", "bundle"]


def configure(folder, variables, *options):
    require(shutil.which("docker-compose"), "docker-compose")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    command = ["docker-compose", *options, "config", "--format", "json"]
    return subprocess.run(
        command, cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
    )


@pytest.mark.parametrize("absent", SECRETS)
def test_no_secret_has_a_default(tmp_path, absent):
    refused = configure(tmp_path, {name: value for name, value in SECRETS.items() if name != absent})
    assert (refused.returncode, absent in refused.stderr) == (1, True)


def test_each_service_is_checked_and_unprivileged_and_only_the_web_is_published(tmp_path):
    services = json.loads(configure(tmp_path, SECRETS, "--profile", "gpu").stdout)["services"]
    assert all(
        each["healthcheck"]["test"] and each["user"] not in ("0", "root") for each in services.values()
    )
    published = {name: each["ports"][0]["host_ip"] for name, each in services.items() if "ports" in each}
    assert published == {"web": "127.0.0.1"}
    unconfined = [name for name, each in services.items() if "seccomp=unconfined" in each["security_opt"]]
    assert unconfined == ["worker-gpu", "worker-gpu-on-cpu"]
    assert services.keys() - json.loads(configure(tmp_path, SECRETS).stdout)["services"].keys() == {
        "worker-gpu"
    }


@pytest.fixture(scope="module")
def store():
    require(shutil.which("weed"), "SeaweedFS")
    with running(SeaweedFS) as server:
        server.bucket = server.create_bucket("avboard")
        yield server


@pytest.fixture(scope="module")
def site(store, tmp_path_factory):
    require(POSTGRES and REDIS, "AVBOARD_TEST_DATABASE_URL and AVBOARD_TEST_REDIS_URL")
    folder, port = tmp_path_factory.mktemp("deployment"), str(free_port())
    extra = store.environment | {"AVBOARD_BUCKET": "avboard/live", "AVBOARD_LEASE_SECONDS": "2"}
    services = json.loads(configure(folder, SECRETS | extra).stdout)["services"]
    services = {name: each for name, each in services.items() if "build" in each}
    addresses = ("DATABASE_URL", "REDIS_URL")
    settings = {
        name: value for name, value in services["web"]["environment"].items() if name not in addresses
    }

    def here(name, words):
        return [
            word.replace("8000", port).replace("0.0.0.0", "127.0.0.1").replace("/tmp/", f"{folder}/{name}-")
            for word in words
        ]

    with installed(folder, "postgres-redis", **settings) as site:
        site.url, site.services = f"http://127.0.0.1:{port}", {}
        site.http.headers.update({"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"})
        # All at once, on an empty database. Only the reaper shares the web's folder.
        for name, service in services.items():
            own = {"AVBOARD_DATA_DIR": str(folder / ("web" if name == "reaper" else name))}
            site.services[name] = site.start(*here(name, service["command"][1:]), environment=own)
        for name, service in services.items():
            kind, *check = here(name, service["healthcheck"]["test"])
            options = {
                "shell": kind == "CMD-SHELL",
                "capture_output": True,
                "env": {"PATH": f"{site.programs}:/usr/bin:/bin"},
            }
            wait_until(lambda: subprocess.run(check, **options).returncode == 0, 120, 1)  # noqa: B023
        site.run("avboard", "challenge", "apply", write_challenge(folder, "c"))
        site.token = site.add_user("lab")
        yield site


def keys_in(store, prefix):
    return [each.key for each in store.bucket.objects.filter(Prefix=prefix)]


def test_workers_score_from_the_bucket_and_keep_only_test_sets(site, store):
    uploads = make_uploads(site.folder, KINDS)
    for id_, upload in [(send(site, "c", site.token, upload), upload) for upload in uploads]:
        (path := site.folder / upload.file_name).write_bytes(upload.data)
        metrics, _ = values_of(site, id_, site.token)
        assert metrics == local_metrics(site, upload, path)
    assert len(keys_in(store, "live/uploads/")) == len(uploads)
    wait_until(lambda: not list(site.folder.glob("*/scratch/*")), pause=0.2)
    copies = {path.parents[3].name for path in site.folder.glob("*/files/test-sets/*/manifest.jsonl")}
    assert copies == {"data", "worker-cpu", "worker-gpu-on-cpu"}
    assert not list(site.folder.glob("*/files/uploads"))

    inputs = site.api("challenges/c/tracks/audio/inputs/", site.token).content
    with tarfile.open(fileobj=BytesIO(inputs)) as archive:
        assert (
            archive.extractfile("mixture/public0.wav").read()
            == (site.folder / "audio/public0-m.wav").read_bytes()
        )
    assert {
        finding["level"]
        for finding in doctor(site)
        if finding["subject"] in ("Storage", "Stored files", "Workers")
    } == {"ok"}


def local_metrics(site, upload, path):
    """Of the public split."""
    rows = (site.folder / upload.track / "manifest.jsonl").read_text().splitlines(keepends=True)
    (manifest := site.folder / upload.track / "public.jsonl").write_text(
        "".join(r for r in rows if '"public"' in r)
    )
    protocol, options = (
        ("lrs2-id", ["--inputs", "audio"] if "bundle" in upload.name else [])
        if upload.track == "words"
        else ("realssa-sim", ["--metrics", "si_snri,sdri"])
    )
    return json.loads(site.run("avboard", "score", protocol, manifest, path, *options, "--json").stdout)[
        "metrics"
    ]


def doctor(site, status=0):
    return json.loads(site.run("avboard", "doctor", "--json", status=status).stdout)


def test_while_the_bucket_is_away_uploads_are_refused_and_accepted_ones_wait(site, store):
    early, late = make_uploads(site.folder, ["zip", "tsv"], seed=1)
    (worker := site.services["worker-cpu"][0]).suspend()
    id_ = send(site, "c", site.token, early)
    store.stop()
    worker.resume()
    refused = offer(site, "c", site.token, late)
    assert (refused.status_code, refused.json()["code"]) == (503, "no_storage")
    wait_until(lambda: "cannot reach the stored files" in site.services["worker-cpu"][1].read_text())
    store.start()
    assert values_of(site, id_, site.token)[0]["si_snri"] > 0


def test_a_backup_taken_during_scoring_restores_on_the_other_stack_and_back(site, store, tmp_path):
    uploads = make_uploads(site.folder, [*KINDS, "bundle"], seed=2)
    (worker := site.services["worker-gpu-on-cpu"][0]).suspend()
    ids = [send(site, "c", site.token, upload) for upload in uploads]
    with ThreadPoolExecutor(1) as thread:
        taking = thread.submit(site.run, "avboard", "backup", tmp_path / "first")
        # The bundles run on while the backup is made.
        wait_until(lambda: (tmp_path / "first/snapshots").exists())
        worker.resume()
        taking.result()
    expected = [values_of(site, id_, site.token) for id_ in ids]

    def assert_same(other):
        other.serve()
        assert [values_of(other, id_, site.token) for id_ in ids] == expected
        assert boards_of(other, "c") == boards_of(site, "c")
        assert send(other, "c", site.token, uploads[0]) > max(ids)

    (tmp_path / "a").mkdir()
    with installed(tmp_path / "a", AVBOARD_LEASE_SECONDS="2") as embedded:
        embedded.run("avboard", "restore", tmp_path / "first")
        stored = {path.read_bytes() for path in embedded.folder.glob("data/files/uploads/*")}
        assert stored >= {upload.data for upload in uploads}
        assert_same(embedded)
        embedded.run("avboard", "backup", tmp_path / "second")
    (tmp_path / "b").mkdir()
    moved = store.environment | {"AVBOARD_BUCKET": "avboard/moved", "AVBOARD_LEASE_SECONDS": "2"}
    with installed(tmp_path / "b", "postgres", **moved) as second:
        second.run("avboard", "restore", tmp_path / "second")
        assert_same(second)
    assert len(keys_in(store, "moved/uploads/")) == len(stored) + 2


def test_every_process_stops_cleanly_and_a_long_job_is_handed_back(site):
    [upload] = make_uploads(site.folder, ["endless bundle"])
    id_ = send(site, "c", site.token, upload)
    site.wait_for(id_, site.token, "running")
    worker, _ = site.services.pop("worker-gpu-on-cpu")
    sandbox = wait_until(lambda: len(found := worker.children(recursive=True)) == 3 and found)
    worker.terminate()
    assert worker.wait(60) == 0
    assert psutil.wait_procs(sandbox, timeout=30)[1] == []
    assert site.api(f"submissions/{id_}/", site.token).json()["status"] == "queued"
    for process, _ in site.services.values():
        process.terminate()
    assert [process.wait(60) for process, _ in site.services.values()] == [0] * 4
    assert site.query("SELECT attempt, failures FROM submissions_shard WHERE state = 'queued'") == [(1, 0)]
