import json
import signal

import psutil
import pytest
from playwright.sync_api import expect

from tests.end_to_end.visiting import sign_up
from tests.support.bundles import LISTENS, mixed_set, packed, spoken_set, write_bundle
from tests.support.installation import installed, wait_until

pytestmark = pytest.mark.ci_stack("embedded")

AUDIO = 'inputs = ["audio"]'


def test_from_init_to_the_board_with_avb(service, tmp_path):
    service.add_challenge("extract", mixed_set(tmp_path / "set", sample=1), protocol="realssa-sim")
    service.run("avb", "login", service.url, "--token", service.add_user("cleo"))
    service.run("avb", "init", "realssa-sim", folder := tmp_path / "mine")
    service.run("avb", "pack", folder, "--challenge", "extract", "--track", "main")
    trial = json.loads(
        service.run("avb", "submit", "extract", "main", folder, "--trial", "--wait", "--json").stdout
    )
    assert (trial["is_trial"], service.board("extract")) == (True, [])
    said = service.run("avb", "submit", "--from-trial", trial["id"], "--wait-all").stdout
    assert "is scored, rank 1" in said
    assert "CPU latency" in said
    assert "by the service" in service.run("avb", "board", "extract", "main").stdout


def test_a_trial_and_its_submission_in_a_browser(service, browser, tmp_path):
    service.add_challenge("lips", spoken_set(tmp_path / "set", sample=1), track=AUDIO)
    page = sign_up(browser, service, "dora")
    folder = write_bundle(tmp_path / "b", f"print('<i>listening'); {LISTENS}")
    for size in (0, 9 << 20):  # The larger goes in chunks.
        (folder / "weights.bin").write_bytes(bytes(size))
        page.goto("/challenges/lips/tracks/main/submit/")
        page.get_by_label("Bundle").set_input_files(packed(folder, "tar"))
        page.get_by_role("button", name="Try a bundle").click()
        expect(page.locator("#status")).to_have_text("Trial: Passed", timeout=60_000)
    expect(page.get_by_role("region", name="Log")).to_contain_text("<i>listening")
    page.get_by_role("button", name="Submit this bundle").click()
    page.get_by_role("link", name="Rank 1 on the board").click(timeout=60_000)
    expect(page.locator("#board")).to_contain_text("Run by the service")


def test_a_sandbox_dies_with_its_worker_and_the_run_is_repeated(tmp_path):
    with installed(tmp_path, AVBOARD_LEASE_SECONDS="2") as service:
        service.serve()
        service.add_challenge("c", spoken_set(tmp_path / "set", public=2, sample=1), track=AUDIO)
        token = service.add_user("ann")
        bundle = packed(write_bundle(tmp_path / "b", f"time.sleep(2 * (0.4 < audio[0])); {LISTENS}"))
        id_ = service.upload("c", token, bundle.read_bytes(), "b.zip").json()["id"]
        [worker] = [child for child in service.server.children() if "gpu" in child.cmdline()]
        sandbox = wait_until(lambda: len(found := worker.children(recursive=True)) == 3 and found)
        worker.send_signal(signal.SIGKILL)
        wait_until(
            lambda: all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in sandbox), 1.5
        )
        assert service.wait_for(id_, token)["metrics"]["wer"] == 0


def test_a_service_with_no_sandbox_says_so_at_start(tmp_path):
    with installed(tmp_path, PATH=str(tmp_path)) as service:
        service.serve()
        assert "No bundles are taken. bubblewrap is not installed" in service.log.read_text()
