"""Audio through `avb` and two real workers, one of which is killed in mid-job."""

import json
from importlib.util import find_spec

import psutil
import pytest

from tests.support.audio import write_audio_set, write_outputs
from tests.support.data import require
from tests.support.installation import installed, wait_until
from tests.support.mixtures import clips

pytestmark = pytest.mark.ci_stack("postgres-redis")

KEYS = ["si_snri", "sdri", "stoi", "pesq"]


def test_a_killed_worker_takes_its_processes_along_and_the_scores_equal_local_ones(stack, tmp_path):
    require(find_spec("pesq"), "the extra pesq")
    made = list(clips(40, seed=2))
    test_set, outputs = (
        write_audio_set(tmp_path / "set", made),
        write_outputs(tmp_path / "out", [c.output for c in made]),
    )
    (tmp_path / "c.toml").write_text(
        f'slug = "c"\n[[tracks]]\nslug = "main"\nprotocol = "realssa-sim"\ntest_set = "set"\n'
        f'[[rounds]]\nslug = "dev"\nmetrics = {KEYS}\n'
    )
    with installed(tmp_path, stack, AVBOARD_LEASE_SECONDS="2", AVBOARD_JOBS="2") as site:
        site.run("avboard", "challenge", "apply", tmp_path / "c.toml")
        site.serve("--no-workers")
        site.run("avb", "login", site.url, "--token", site.add_user("lab"))
        assert site.run("avb", "check", "c", "main", outputs).stdout
        id_ = json.loads(site.run("avb", "submit", "c", "main", outputs, "--json").stdout)["id"]

        victim, _ = site.start("worker", "--queue", "cpu")
        # Only PESQ's stage has processes of its own below the pool's.
        busy = wait_until(lambda: len(below := victim.children(recursive=True)) == 4 and below)
        victim.kill()
        ranked = json.loads(site.run("avb", "status", id_, "--wait", "--json").stdout)
        assert (ranked["status"], ranked["pending"]) == ("scored", ["pesq"])
        assert psutil.wait_procs(busy, timeout=30)[1] == []

        site.start("worker", "--queue", "cpu")
        served = json.loads(site.run("avb", "status", id_, "--wait-all", "--json").stdout)
        local = site.run(
            "avboard", "score", "realssa-sim", test_set, outputs, "--metrics", ",".join(KEYS), "--json"
        )
        assert served["metrics"] == json.loads(local.stdout)["metrics"]
        wait_until(
            lambda: "pesq" in site.api("challenges/c/tracks/main/board/").json()["baseline"]["metrics"]
        )
        assert "Unprocessed mixture" in site.run("avb", "board", "c", "main").stdout
        assert "lease of attempt 1" in site.log.read_text()
