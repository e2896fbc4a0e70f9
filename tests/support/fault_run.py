"""Sends the same uploads twice, on Postgres and Redis: in peace, and while one thing after another breaks."""

import os
import random
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import redis

from tests.support.data import require
from tests.support.installation import Installation, wait_until
from tests.support.mixed_load import boards_of, make_uploads, send, values_of, write_challenge
from tests.support.servers import Postgres, Redis, free_port, postgres_programs, running, wait_for_port

LEASE_SECONDS = 2
KINDS = ("tsv", "zip", "tsv", "tar.gz", "tsv", "tsv", "zip", "tsv", "tar.gz", "bundle")
FAULTS = ("kill", "freeze", "restart_web", "restart_postgres", "empty_redis", "fill_scratch")
GPU_WORK = """SELECT 1 FROM submissions_shard
    WHERE state IN ('queued', 'running') AND queue = 'gpu' AND coalesce(retry_at <= now(), true)"""
# A row for each time that a shard's results are committed, whatever the service believes.
COUNT_COMMITS = """
CREATE TABLE commits (shard bigint);
CREATE FUNCTION count_commit() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO commits VALUES (NEW.id); RETURN NEW; END';
CREATE TRIGGER counted AFTER UPDATE OF state ON submissions_shard
    FOR EACH ROW WHEN (NEW.state = 'done') EXECUTE FUNCTION count_commit();
"""


@dataclass(frozen=True)
class Report:
    accepted: int
    same_values: int
    same_boards: bool
    # How many shards were committed each number of times.
    commits: Counter
    shards_taken_again: int


def fault_run(folder, submissions, rounds_of_faults, seed=0):
    require(postgres_programs() and shutil.which("redis-server"), "Postgres and Redis installed")
    rng = random.Random(seed)
    calm, storm = (write_challenge(folder, slug) for slug in ("calm", "storm"))
    uploads = make_uploads(folder, [KINDS[n % len(KINDS)] for n in range(submissions)], seed)
    with ExitStack() as stack:
        site = Site(folder, stack, rng)
        for path in (calm, storm):
            site.run("avboard", "challenge", "apply", path)
        site.query(COUNT_COMMITS)
        tokens = [site.add_user(f"lab{number}") for number in range(2 + submissions // 50)]
        entries = [(tokens[number % len(tokens)], upload) for number, upload in enumerate(uploads)]
        site.start_all()
        sent = [(send(site, "calm", *entry), *entry) for entry in entries]
        expected = {upload.name: values_of(site, id_, token) for id_, token, upload in sent}

        faults = [fault for _ in range(rounds_of_faults) for fault in rng.sample(FAULTS, len(FAULTS))]
        bundle = next(entry for entry in entries if entry[1].name.startswith("bundle"))
        site.keep_busy = lambda: accepted.append((send(site, "storm", *bundle), *bundle))
        accepted = []

        def send_slowly(batch):
            for entry in batch:
                accepted.append((send(site, "storm", *entry), *entry))
                time.sleep(0.1)

        with ThreadPoolExecutor(1) as sender:
            for place, fault in enumerate(faults):
                sending = sender.submit(send_slowly, entries[place :: len(faults)])
                getattr(site, fault)()
                sending.result()
        same = sum(values_of(site, id_, token) == expected[up.name] for id_, token, up in accepted)
        wait_until(lambda: not site.query("SELECT 1 FROM submissions_shard WHERE state != 'done'"), 300, 0.2)
        counted = "SELECT count(shard) FROM submissions_shard LEFT JOIN commits ON shard = id GROUP BY id"
        return Report(
            len(accepted),
            same,
            boards_of(site, "storm") == boards_of(site, "calm"),
            Counter(count for (count,) in site.query(counted)),
            len(site.query("SELECT 1 FROM submissions_shard WHERE attempt > 1")),
        )


@contextmanager
def small_disk(folder):
    folder.mkdir(parents=True)
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=600m,mode=700", "tmpfs", folder], check=False
    )
    require(mounted.returncode == 0, "the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Site(Installation):
    def __init__(self, folder, stack, rng):
        self.postgres, self.redis = (
            stack.enter_context(running(Postgres)),
            stack.enter_context(running(Redis)),
        )
        self.scratch = stack.enter_context(small_disk(folder / "data/scratch"))
        settings = {
            "AVBOARD_DATA_DIR": str(folder / "data"),
            "DATABASE_URL": self.postgres.url,
            "REDIS_URL": self.redis.url,
            "AVBOARD_LEASE_SECONDS": str(LEASE_SECONDS),
            "AVBOARD_JOBS": "1",
        }
        super().__init__(folder, settings)
        stack.callback(self.kill_everything)
        self.rng, self.port = rng, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start_all(self):
        self.web = self.start("web", "--port", str(self.port))[0]
        self.start("reaper")
        self.workers = {}
        for queue in ("short", "cpu", "gpu"):
            self.start_worker(queue)
        wait_for_port(self.port)

    def start_worker(self, queue):
        if queue == "gpu":
            self.gpu_worker_since = datetime.now(UTC)
        self.workers[queue] = self.start("worker", "--queue", queue)[0]

    def caught_in_a_run(self):
        """Freezes the gpu worker while it holds a lease, and gives that shard."""
        held = "SELECT id FROM submissions_shard WHERE state = 'running' AND queue = 'gpu'"
        held += f" AND started_at > '{self.gpu_worker_since}'"

        def catch():
            if not self.query(GPU_WORK):
                self.keep_busy()
            if self.query(held):
                self.workers["gpu"].suspend()
                if found := self.query(held):
                    return found[0][0]
                self.workers["gpu"].resume()

        return wait_until(catch, 120)

    def kill(self):
        self.caught_in_a_run()
        for queue in ("gpu", self.rng.choice(["short", "cpu"])):
            self.workers[queue].kill()
            self.start_worker(queue)

    def freeze(self):
        shard = self.caught_in_a_run()
        frozen = self.workers["gpu"]
        self.start_worker("gpu")
        done = f"SELECT 1 FROM submissions_shard WHERE id = {shard} AND state = 'done'"
        wait_until(lambda: self.query(done), 300, 0.2)
        frozen.resume()
        frozen.terminate()
        assert frozen.wait(60) == 0

    def restart_web(self):
        for process in [self.web, *self.web.children()]:
            process.kill()
        self.web.wait()
        self.web = self.start("web", "--port", str(self.port))[0]

    def restart_postgres(self):
        self.caught_in_a_run()
        self.postgres.stop()
        self.workers["gpu"].resume()
        time.sleep(1.5 * LEASE_SECONDS)
        self.postgres.start()

    def empty_redis(self):
        with closing(redis.from_url(self.redis.url)) as client:
            for _ in range(20):
                client.flushall()
                time.sleep(0.05)
        # The worker also finishes its queue, and tries to acknowledge its message, while Redis is away.
        self.caught_in_a_run()
        self.redis.stop()
        self.workers["gpu"].resume()
        wait_until(lambda: not self.query(GPU_WORK), 120, 0.1)
        time.sleep(0.3)
        self.redis.start()

    def fill_scratch(self):
        self.caught_in_a_run()
        with (filler := self.scratch / "filler").open("wb", buffering=0) as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.scratch).free)
        self.workers["gpu"].resume()
        wait_until(
            lambda: self.query("SELECT 1 FROM submissions_worker WHERE hindrance IS NOT NULL"), pause=0.2
        )
        time.sleep(LEASE_SECONDS)
        filler.unlink()
