import json
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
from typer.testing import CliRunner

from avboard_client.cli import app

RUNTIME = {
    "name": "default",
    "python": "3.9.18",
    "machine": "aarch64",
    "glibc": "2.31",
    "packages": {"numpy": "2.0.0", "torch": "2.8.0+cpu"},
}


@pytest.fixture
def avb():
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Stands in for the API, and keeps what it is sent."""
    track = {"slug": "t", "takes_audio": False, "takes_outputs": True, "takes_bundles": True}
    receipt = {"id": 7, "status": "queued", "url": ""}
    state = SimpleNamespace(tracks=[track], submission=receipt, paths=[], upload=None, received=b"")

    def answer(request):
        state.paths.append(path := request.url.path.removeprefix("/api/v1/"))
        challenge = {"slug": "c", "tracks": state.tracks}
        if path.endswith("/uploads/"):
            state.upload = json.loads(request.content)
        elif request.method == "PUT":
            state.received += request.content
        upload = {"id": "u", "received": len(state.received)}
        replies = {
            "challenges/": [challenge],
            "challenges/c/": challenge,
            "challenges/c/tracks/t/runtimes/": [RUNTIME],
            "challenges/c/tracks/alike/runtimes/": [RUNTIME],
            "challenges/c/tracks/other/runtimes/": [RUNTIME | {"python": "3.12.1"}],
            "challenges/c/tracks/t/uploads/": upload,
            "challenges/c/tracks/t/submissions/": receipt,
            "uploads/u/": upload,
            "uploads/u/submit/": receipt,
            "submissions/7/": state.submission,
            "submissions/6/submit/": receipt,
            "submissions/7/cancel/": receipt | {"status": "cancelled", "message": "It cost no quota."},
        }
        return httpx.Response(200, json=replies[path])

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("AVB_URL", "https://avboard.invalid")
    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(answer)))
    return state


@pytest.fixture
def bundle(tmp_path):
    (folder := tmp_path / "top" / "bundle").mkdir(parents=True)
    (folder / "model.py").write_text("code")
    return folder
