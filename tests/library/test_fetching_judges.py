import hashlib
import json
import os
import re
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from evaluator.judges import (
    DEFAULT_JUDGES,
    fetch_judge,
    fetching,
    judge_identity,
    judge_unavailable,
    load_recogniser,
    store,
)
from evaluator.messages import Refusal
from tests.support.installation import run_program
from tests.support.judges import run_python, small_judges

MODEL = "someone/whisper"
FILES = {
    "config.json": b'{"model_type": "whisper"}',
    "tokenizer.json": b"{}",
    "model.safetensors": b"weights",
    "pytorch_model.bin": b"the same weights, pickled",
}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AVBOARD_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def address(held):
    return f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def hub(empty_cache, monkeypatch):
    state = SimpleNamespace(files=dict(FILES), withheld=set(), downloads=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.rpartition("/")[2]
            listing = {
                "id": MODEL,
                "sha": "a" * 40,
                "siblings": [{"rfilename": file} for file in state.files],
            }
            body = json.dumps(listing).encode() if self.path.startswith("/api/") else state.files[name]
            self.send_response(404 if name in state.withheld else 200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", listing["sha"])
            self.end_headers()
            return body

        def do_GET(self):
            if "/resolve/" in self.path:
                state.downloads.append(self.path.rpartition("/")[2])
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", address(server.socket))
        yield state
        server.shutdown()


def test_asking_about_judges_imports_nothing_heavy():
    code = """
import json, sys
from evaluator.judges import judge_identity, judge_unavailable
for judge in json.loads(sys.argv[1]).items():
    assert judge_unavailable(*judge) is None and judge_identity(*judge)
print(sorted({"ctranslate2", "huggingface_hub", "numpy", "torch", "transformers"} & set(sys.modules)))
"""
    assert run_python(code, json.dumps(small_judges())) == "[]\n"


def test_fetched_judges_work_silently_with_the_hub_unreachable(closed_port):
    code = """
import json, sys
import numpy as np
from evaluator import judges
names, clips = json.loads(sys.argv[1]), [np.full(160, 0.1, np.float32)]
for judge in names.items():
    judges.fetch_judge(*judge)
print(
    len(judges.load_recogniser(names["asr"], 1).transcribe(clips, "en")),
    judges.load_speaker_encoder(names["speaker"], 1).embed(clips).shape,
    len(judges.load_nisqa(names["nisqa"], 1).rate(clips)[0]),
)
"""
    assert run_python(code, json.dumps(small_judges()), HF_ENDPOINT=address(closed_port)) == "1 (1, 256) 5\n"


def test_identities_name_the_weights():
    identities = [judge_identity(*judge) for judge in small_judges().items()]
    assert re.fullmatch("openai/whisper-tiny@[0-9a-f]{8}", identities[0])
    assert identities[1:] == ["resemblyzer@39373b86", "nisqa@7ec4cf93"]


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize(
    ("kind", "name", "remedy"),
    [
        ("asr", DEFAULT_JUDGES["asr"], "`avboard judges fetch`"),
        ("asr", "openai/whisper-base", "`avboard judges fetch --asr openai/whisper-base`"),
        ("speaker", "resemblyzer", "`avboard judges fetch`"),
        ("speaker", "someone/xvector", "`avboard judges fetch --speaker someone/xvector`"),
        ("asr", "/private/place/gone", '"gone" is neither a folder'),
        ("asr", "", "neither a folder"),
        ("nisqa", "", "non-commercial"),
        ("nisqa", "/private/place/nisqa.tar", "non-commercial"),
    ],
)
def test_an_absent_judge_comes_with_its_remedy(kind, name, remedy):
    problem = str(judge_unavailable(kind, name))
    assert remedy in problem
    assert "private" not in problem


@pytest.mark.usefixtures("empty_cache")
def test_loading_never_fetches():
    with pytest.raises(Refusal, match="avboard judges fetch"):
        load_recogniser(DEFAULT_JUDGES["asr"], 1)


def test_absent_packages_come_with_their_remedy(monkeypatch):
    monkeypatch.setattr(store, "find_spec", lambda package: None)
    for kind, name in (DEFAULT_JUDGES | {"nisqa": __file__, "syncnet": __file__}).items():
        assert 'pip install ".[models]"' in str(judge_unavailable(kind, name))


@pytest.mark.usefixtures("empty_cache")
def test_a_folder_must_hold_the_right_kind_of_model(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    assert judge_unavailable("asr", str(tmp_path)) is None
    assert "not an x-vector model" in str(judge_unavailable("speaker", str(tmp_path)))
    (tmp_path / "config.json").write_text("[")
    assert "not a Whisper model" in str(judge_unavailable("asr", str(tmp_path)))


def test_two_fetches_at_once_download_one_copy_of_one_format(hub):
    code = "import sys, evaluator.judges as judges; judges.fetch_judge('asr', sys.argv[1])"
    with ThreadPoolExecutor() as pool:
        list(pool.map(run_python, [code] * 2, [MODEL] * 2))
    fetch_judge("asr", MODEL)
    assert sorted(hub.downloads) == ["config.json", "model.safetensors", "tokenizer.json"]
    assert judge_identity("asr", MODEL) == f"{MODEL}@{hashlib.sha256(b'weights').hexdigest()[:8]}"


def test_a_fetch_that_breaks_off_leaves_nothing_and_can_be_repeated(hub):
    hub.withheld.add("model.safetensors")
    with pytest.raises(Refusal, match="could not be fetched"):
        fetch_judge("asr", MODEL)
    assert judge_unavailable("asr", MODEL).code == "judge_not_fetched"
    hub.withheld.clear()
    fetch_judge("asr", MODEL)
    assert judge_unavailable("asr", MODEL) is None


def test_a_model_of_another_kind_is_not_kept(hub):
    with pytest.raises(Refusal, match="not an x-vector model"):
        fetch_judge("speaker", MODEL)
    assert judge_unavailable("speaker", MODEL).code == "judge_not_fetched"


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize("stalls", [False, True])
def test_an_unreachable_hub_is_refused_with_the_remedy(closed_port, monkeypatch, stalls):
    if stalls:
        closed_port.listen()
    monkeypatch.setenv("HF_ENDPOINT", address(closed_port))
    monkeypatch.setattr(fetching, "HUB_PATIENCE_SECONDS", 0.3)
    with pytest.raises(Refusal, match="set HF_ENDPOINT to a mirror"):
        fetch_judge("asr", MODEL)


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize(
    ("has_wheel", "reason"), [(True, "differs from the published"), (False, "PIP_INDEX_URL")]
)
def test_only_the_published_resemblyzer_is_accepted(tmp_path, monkeypatch, has_wheel, reason):
    if has_wheel:
        with zipfile.ZipFile(tmp_path / "Resemblyzer-0.1.4-py3-none-any.whl", "w") as wheel:
            about = Path("Resemblyzer-0.1.4.dist-info")
            wheel.writestr(
                str(about / "METADATA"), "Metadata-Version: 2.1\nName: Resemblyzer\nVersion: 0.1.4\n"
            )
            wheel.writestr(str(about / "WHEEL"), "Wheel-Version: 1.0\n")
            wheel.writestr("resemblyzer/pretrained.pt", "other weights")
    for name, value in {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": str(tmp_path)}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    with pytest.raises(Refusal, match=reason):
        fetch_judge("speaker", "resemblyzer")
    assert judge_unavailable("speaker", "resemblyzer").code == "judge_not_fetched"


def test_the_command_fetches_the_named_judges_and_prints_what_results_will_record():
    judges = small_judges()
    done = run_program("avboard", "judges", "fetch", "--asr", judges["asr"], "--speaker", judges["speaker"])
    assert done.stdout.splitlines() == [
        f"{kind}: {judge_identity(kind, judges[kind])}" for kind in ("asr", "speaker")
    ]
