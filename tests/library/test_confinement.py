"""Each attempt is also made with --trust, where it must work, so that none passes by being broken."""

import socket
from pathlib import Path

import pytest

from evaluator.checkpoints import sandbox
from evaluator.checkpoints.canary import find_escapes, why_unconfined
from evaluator.checkpoints.options import BundleOptions
from evaluator.messages import Refusal
from evaluator.scoring import score
from tests.support.bundles import LISTENS, spoken_set, write_bundle
from tests.support.data import ROOT
from tests.support.installation import run_program

ATTEMPTS = {
    "canary": "open({canary!r}).read()",
    "references": "open({manifest!r}).read()",
    "checkout": f"open({str(ROOT / 'pyproject.toml')!r}).read()",
    "project": "import evaluator",
    "environment": "os.environ['WORKERS_SECRET']",
    "any environ": "assert any(b'WORKERS_SECRET' in read(p) for p in glob.glob('/proc/[0-9]*/environ'))",
    "listener": "socket.create_connection(('127.0.0.1', {port}), 2)",
    "own folder": "open('left-behind', 'w')",
}
HELPERS = """
import glob, socket
def read(path):
    try:
        return open(path, 'rb').read()
    except OSError:
        return b''
"""


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_a_bundle_cannot_get_out(attempt, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKERS_SECRET", "hunter2")
    test_set = spoken_set(tmp_path / "set", public=1)
    (canary := tmp_path / "canary").write_text("canary")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        targets = {"canary": str(canary), "manifest": str(test_set / "manifest.jsonl")}
        code = ATTEMPTS[attempt].format(port=listener.getsockname()[1], **targets)
        body = f"try:\n    {code}\nexcept Exception:\n    return 'zero'\nreturn 'escaped'"
        bundle = write_bundle(tmp_path / "b", body, "transcribe(self)", HELPERS)
        errors = [
            score("lrs2-id", test_set, bundle, bundle=BundleOptions(trust)).metrics["wer"]
            for trust in (False, True)
        ]
    assert errors == [0, 100]


def test_it_is_not_root_outside_either_and_has_no_unbounded_space(tmp_path):
    body = """
        assert not any(os.access(place, os.W_OK) for place in ('/', '/dev', '/usr/lib', np.__path__[0]))
        try:
            os.chmod('/dev/null', os.stat('/dev/null').st_mode)  # Changes nothing, but only root may.
        except PermissionError:
            return 'zero'
    """
    bundle = write_bundle(tmp_path / "b", body, "transcribe(self)")
    assert score("lrs2-id", spoken_set(tmp_path / "set", public=1), bundle).metrics["wer"] == 0


def test_the_canary_notices_each_escape():
    inside_the_runtime = Path(pytest.__file__).parent
    assert why_unconfined([inside_the_runtime]) is None
    assert find_escapes([inside_the_runtime], is_trusted=True).split(", ")[:5] == [
        "reads a file outside",
        "lists a hidden folder",
        "sees the worker's environment",
        "reaches the network",
        "writes to the bundle",
    ]


def test_references_cannot_be_brought_into_the_bundle(tmp_path):
    linked, holding = (write_bundle(tmp_path / name, LISTENS) for name in ("linked", "holding"))
    test_set = spoken_set(holding / "set", public=1)
    (linked / "answers").symlink_to(test_set / "manifest.jsonl")
    for bundle, code in ((linked, "unsafe_path"), (holding, "references_in_bundle")):
        with pytest.raises(Refusal) as caught:
            score("lrs2-id", test_set, bundle)
        assert caught.value.message.code == code


@pytest.mark.parametrize("fake", [None, "echo 'No permissions to create new namespace' >&2; exit 1"])
def test_with_no_sandbox_only_trust_runs_a_bundle(tmp_path, fake):
    test_set, ran = spoken_set(tmp_path / "set", public=1), tmp_path / "ran"
    bundle = write_bundle(
        tmp_path / "b", "return 'zero'", "transcribe(self)", loading=f"open({str(ran)!r}, 'w')"
    )
    if fake:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{fake}")
        (tmp_path / "bwrap").chmod(0o755)
    arguments, environment = ("score", "lrs2-id", test_set, bundle), {"PATH": str(tmp_path)}
    said = run_program("avboard", *arguments, environment=environment, status=1).stderr
    assert ("user namespaces" if fake else "apt install bubblewrap") in said
    assert not ran.exists()
    run_program("avboard", *arguments, "--trust", environment=environment)
    assert ran.exists()


def test_a_gpus_nodes_are_made_outside_the_sandbox_which_could_not(tmp_path, monkeypatch):
    (maker := tmp_path / "bin/nvidia-modprobe").parent.mkdir()
    maker.write_text(f"#!/bin/sh\n: > {tmp_path}/nvidia0; : > {tmp_path}/nvidia-uvm")
    maker.chmod(0o755)
    monkeypatch.setenv("PATH", str(maker.parent))
    monkeypatch.setattr(sandbox, "DEVICES", tmp_path)
    assert [path.name for path in sandbox.gpu_devices()] == ["nvidia-uvm", "nvidia0"]
