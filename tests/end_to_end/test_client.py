import json
import os
import pty
import socket
import subprocess
from contextlib import suppress

import pytest

from tests.support.data import ROOT, as_tsv, write_manifest
from tests.support.installation import PROGRAMS, installed

pytestmark = pytest.mark.ci_stack("embedded")

STEPS = ROOT / "fixtures/outputs/mandarin/whisper-base"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with installed(tmp_path_factory.mktemp("demo")) as installation:
        installation.serve("--demo")
        installation.token = installation.add_user("lab")
        installation.run(
            "avb",
            "login",
            installation.url.removeprefix("http://"),
            input=installation.token + "\n",
            start_new_session=True,
        )
        yield installation


def test_a_folder_is_submitted_and_shown_in_status_and_on_the_board(demo):
    name = "[bold]a_b%[/] =1+1"
    sent = demo.run(
        "avb", "submit", "demo", "mandarin", STEPS, "--name", name, "--declare", "steps=3", "--json"
    )
    id_ = json.loads(sent.stdout)["id"]
    scored = json.loads(demo.run("avb", "status", id_, "--wait", "--json").stdout)
    assert (scored["status"], scored["metrics"]["cer"]) == ("scored", scored["metrics"]["cer_steps_3"])

    figure = f"{scored['metrics']['cer']:.2f}"
    assert figure in demo.run("avb", "status", id_).stdout
    for command in (["status"], ["board", "demo", "mandarin"]):
        assert any(name in line and figure in line for line in demo.run("avb", *command).stdout.splitlines())


def test_boards_by_group_and_the_list_of_tracks(demo):
    board = demo.run("avb", "board", "demo", "english", "--group", "condition=noisy", "--top", 2, "--json")
    expected = demo.api("challenges/demo/tracks/english/board/?condition=noisy").json()["results"][:2]
    assert json.loads(board.stdout)["results"] == expected
    assert "(demo data)" in demo.run("avb", "board", "demo", "english").stdout
    assert "cdsd-tta" in demo.run("avb", "board").stdout
    assert (
        "hidden until" in demo.run("avb", "board", "demo", "english", "--split", "private", status=1).stderr
    )


def test_a_terminal_gets_progress_bars_and_stdout_stays_json(demo):
    terminal, stderr = pty.openpty()
    done = subprocess.Popen(
        [PROGRAMS / "avb", "submit", "demo", "mandarin", STEPS, "--wait", "--json"],
        env=os.environ | demo.environment | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=stderr,
    )
    os.close(stderr)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(terminal, 4096):
            shown += chunk
    assert json.loads(done.communicate()[0])["status"] == "scored"
    assert b"Uploading" in shown
    assert b"Queued" in shown


def test_the_token_is_private_and_goes_only_to_its_own_server(demo):
    assert (demo.folder / "config/avb/credentials.json").stat().st_mode & 0o077 == 0
    alias = {"AVB_URL": demo.url.replace("127.0.0.1", "localhost")}
    assert "avb login" in demo.run("avb", "status", environment=alias, status=1).stderr
    demo.run("avb", "status", environment=alias | {"AVB_TOKEN": demo.token})


def test_mistakes_get_a_remedy(demo, tmp_path):
    assert "not a valid token" in demo.run("avb", "login", demo.url, "--token", "wrong", status=1).stderr
    assert "Check the path" in demo.run("avb", "submit", "demo", "english", tmp_path / "no", status=1).stderr
    assert "has: english, mandarin" in demo.run("avb", "board", "demo", "french", status=1).stderr
    assert (
        "avb login"
        in demo.run("avb", "board", environment={"XDG_CONFIG_HOME": str(tmp_path)}, status=1).stderr
    )
    assert (
        "key=value" in demo.run("avb", "submit", "demo", "english", STEPS, "--declare", "x", status=2).stderr
    )
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = {"AVB_URL": f"127.0.0.1:{silent.getsockname()[1]}"}
        assert "Cannot reach" in demo.run("avb", "board", environment=address, status=1).stderr
    port = demo.url.rpartition(":")[2]
    assert "--port" in demo.run("avboard", "serve", "--port", port, status=1).stderr


def test_intervals_a_comparison_and_an_export(service, tmp_path):
    rows = [{"id": f"u{n}", "speaker": f"s{n % 6}", "text": "a b c d"} for n in range(30)]
    service.add_challenge("tested", write_manifest(tmp_path / "set", rows))
    ids = []
    for name, text in (("ida", "a b c"), ("jon", "a b")):
        token = service.add_user(name)
        ids.append(service.upload("tested", token, as_tsv({row["id"]: text for row in rows})).json()["id"])
        service.wait_for(ids[-1], token)
    environment = {"AVB_URL": service.url, "AVB_TOKEN": token}
    assert (
        "25.00 [25.00, 25.00]"
        in service.run("avb", "board", "tested", "main", environment=environment).stdout
    )
    said = " ".join(service.run("avb", "compare", *ids, environment=environment).stdout.split())
    assert "unlikely to be chance (p = 0.0312)" in said
    assert "A − B -25.00 -50.00% of B" in said
    assert "Contribution s0 25.00 50.00 -25.00 -4.17" in said
    service.run(
        "avb", "export", "tested", "main", tmp_path / "t.tex", "--entries", ids[1], environment=environment
    )
    assert ("jon" in (latex := (tmp_path / "t.tex").read_text()), "ida" in latex) == (True, False)
