"""Small files for the tests of `avboard dataset import`, `check` and `split`, and a way to run them."""

import json

import numpy as np
import soundfile
from typer.testing import CliRunner

from avboard.cli import app

RATE = 16000


def avboard(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def reported(*arguments):
    done = avboard(*arguments, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_sound(path, samples=None, subtype="PCM_16"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.sin(np.arange(RATE // 2)) / 2 if samples is None else samples, RATE, subtype)
    return path


def write_set(folder, utterances):
    return write(folder / "manifest.jsonl", "".join(json.dumps(u) + "\n" for u in utterances)).parent


def manifest_of(folder):
    return {u["id"]: u for u in map(json.loads, (folder / "manifest.jsonl").read_bytes().splitlines())}
