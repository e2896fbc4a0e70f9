"""A real installation in processes of its own, driven as an operator would."""

import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import httpx
import psutil
import psycopg
import redis

PROGRAMS = Path(sys.executable).parent
STACKS = ("embedded", "postgres-redis")
POSTGRES = os.environ.get("AVBOARD_TEST_DATABASE_URL")
REDIS = os.environ.get("AVBOARD_TEST_REDIS_URL")
if REDIS and (process := os.environ.get("PYTEST_XDIST_WORKER")):
    REDIS = urlsplit(REDIS)._replace(path=process.removeprefix("gw")).geturl()


def run_program(name, *arguments, environment=None, status=0, programs=PROGRAMS, **options):
    done = subprocess.run(
        [programs / name, *map(str, arguments)],
        env=os.environ | (environment or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        **options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def wait_until(condition, seconds=300, pause=0.02, longest_pause=0):
    """With `longest_pause`, it asks less and less often, and leaves the cores to the work."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"Still waiting after {seconds} s"
        time.sleep(max(pause, min(waited / 10, longest_pause)))
    return result


@contextmanager
def installed(folder, stack="embedded", programs=PROGRAMS, **settings):
    """On Postgres it gets a database of its own. The Redis database is emptied."""
    environment = {"AVBOARD_DATA_DIR": str(folder / "data"), "DATABASE_URL": "", "REDIS_URL": ""}
    database = f"avboard_{uuid4().hex}"
    if stack != "embedded":
        _administer(f"CREATE DATABASE {database}")
        url = urlsplit(POSTGRES)._replace(path=f"/{database}").geturl()
        environment["DATABASE_URL"] = url
    if stack.endswith("redis"):
        redis.from_url(REDIS).flushdb()
        environment["REDIS_URL"] = REDIS
    installation = Installation(folder, environment | settings, programs)
    try:
        yield installation
    finally:
        installation.kill_everything()
        if stack != "embedded":
            _administer(f"DROP DATABASE {database} WITH (FORCE)")


def _administer(statement):
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(statement)


class Installation:
    def __init__(self, folder, environment, programs=PROGRAMS):
        self.folder, self.programs = folder, programs
        self.environment = environment | {"XDG_CONFIG_HOME": str(folder / "config")}
        self.processes = []
        self.http = httpx.Client(timeout=60)

    def run(self, name, *arguments, environment=None, **options):
        environment = self.environment | (environment or {})
        return run_program(name, *arguments, environment=environment, programs=self.programs, **options)

    def start(self, *arguments, environment=None):
        """The process, and the file that its output goes to."""
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        with log.open("w") as output:
            process = psutil.Popen(
                [self.programs / "avboard", *arguments],
                env=os.environ | self.environment | (environment or {}),
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        self.processes.append(process)
        return process, log

    def serve(self, *options):
        self.server, self.log = self.start("serve", "--port", "0", *options)
        wait_until(lambda: "Ctrl-C" in self.log.read_text() or self.server.poll() is not None, seconds=300)
        assert self.server.poll() is None, self.log.read_text()
        self.url = re.search(r"running at (\S+)", self.log.read_text())[1]

    def kill_everything(self):
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()

    def query(self, statement):
        url = self.environment["DATABASE_URL"]
        path = self.folder / "data/avboard.sqlite3"
        with closing(psycopg.connect(url, autocommit=True) if url else sqlite3.connect(path)) as database:
            found = database.execute(statement)
            return found.fetchall() if found.description else []

    def add_user(self, name):
        return self.run("avboard", "user", "add", name).stdout.splitlines()[-1]

    def add_challenge(self, slug, test_set, per_day=5, protocol="lrs2-id", track=""):
        path = self.folder / f"{slug}.toml"
        path.write_text(
            f'slug = "{slug}"\n[[tracks]]\nslug = "main"\nprotocol = "{protocol}"\ntest_set = "{test_set}"\n'
            f'{track}\n[[rounds]]\nslug = "dev"\nopens = 2020-01-01T00:00:00Z\n'
            f"submissions_per_day = {per_day}\n"
        )
        self.run("avboard", "challenge", "apply", path)

    def api(self, path, token=None, **form):
        headers = {"Authorization": f"Token {token}"} if token else {}
        return self.http.request(
            "POST" if form else "GET", f"{self.url}/api/v1/{path}", headers=headers, **form
        )

    def upload(self, challenge, token, data, name="hyp.tsv"):
        return self.api(
            f"challenges/{challenge}/tracks/main/submissions/", token, files={"file": (name, data)}
        )

    def board(self, challenge):
        return self.api(f"challenges/{challenge}/tracks/main/board/").json()["results"]

    def wait_for(self, id_, token, status="scored", seconds=300):
        def reached():
            submission = self.api(f"submissions/{id_}/", token).json()
            return submission["status"] == status and submission

        return wait_until(reached, seconds, longest_pause=0.5)
