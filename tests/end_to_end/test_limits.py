"""Each limit, at its default, refuses in real processes with too little memory and time for more."""

import gzip
import json
import resource
import struct
import tarfile
from functools import partial
from http.client import HTTPConnection
from io import BytesIO

import numpy as np
import pytest
import soundfile

from tests.support.audio_uploads import RATE, add_audio_challenge, write_noise_set
from tests.support.data import write_manifest
from tests.support.formats import zipped
from tests.support.installation import installed, run_program, wait_until
from tests.support.servers import free_port, wait_for_port

MB, GB = 2**20, 2**30
# For a whole command, or beyond what a server's process has already used.
CAPS = {resource.RLIMIT_DATA: 400 * MB, resource.RLIMIT_CPU: 10, resource.RLIMIT_FSIZE: 100 * MB}


def inflating(start, filler, size):
    """A gzip file may be many in a row, so gigabytes cost one block's work."""
    return gzip.compress(start) + gzip.compress(filler * (MB // len(filler))) * (size // MB)


def tar_header(name, **attributes):
    entry = tarfile.TarInfo(name)
    for attribute, value in attributes.items():
        setattr(entry, attribute, value)
    return entry.tobuf(tarfile.GNU_FORMAT)


def crowded_zip(count):
    one = zipped({"u0.wav": b""})
    start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    directory = one[start:end] * count
    return one[:start] + directory + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, len(directory), start, 0)


def hour_of_flac():
    soundfile.write(file := BytesIO(), np.zeros(3600 * RATE, np.int16), RATE, format="FLAC")
    return zipped({"u0.wav": file.getvalue()})


PAST_A_LIMIT = {
    "transcripts that unpack to 8 GB": ("text", partial(inflating, b"u0 a", b" ", 8 * GB), "limit of 64 MB"),
    "an utterance of 60 MB": ("text", partial(inflating, b"u0 ", b"a ", 60 * MB), "100,000 characters"),
    "a million files": ("audio", partial(crowded_zip, 10**6), "limit of 200,000 files"),
    "41 GB unpacked": (
        "audio",
        partial(inflating, tar_header("u0.wav", size=41 * GB), b"\0", 2 * GB),
        "limit of 40,960 MB",
    ),
    "a clip of 8 GB": (
        "audio",
        partial(inflating, tar_header("u0.wav", size=8 * GB), b"\0", 8 * GB + MB),
        "larger than its utterance allows",
    ),
    "a clip of an hour": ("audio", hour_of_flac, "3600"),
    "a link": (
        "audio",
        lambda: tar_header("u0.wav", type=tarfile.SYMTYPE, linkname="../t0.wav") + bytes(1024),
        "is a link or leaves the folder",
    ),
    "a path upwards": ("text", partial(zipped, {"../u0.txt": b"a"}), "is a link or leaves the folder"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with installed(folder := tmp_path_factory.mktemp("limits"), AVBOARD_WEB_PROCESSES="1") as site:
        site.add_challenge("text", write_manifest(folder / "text", [{"id": "u0", "text": "a"}]))
        add_audio_challenge(site, "audio", write_noise_set(folder / "audio", count=1))
        site.token, site.port = site.add_user("lab"), free_port()
        site.url = f"http://127.0.0.1:{site.port}"
        worker, _ = site.start("worker", "--queue", "cpu")
        web, _ = site.start("web", "--port", str(site.port))
        wait_for_port(site.port)
        wait_until(lambda: site.query("SELECT 1 FROM submissions_worker") and site.api("challenges/"))
        capped = [worker, *web.children()]
        for process in capped:
            used = {
                resource.RLIMIT_DATA: process.memory_info().data,
                resource.RLIMIT_CPU: sum(process.cpu_times()[:2]),
            }
            for kind, cap in CAPS.items():
                process.rlimit(kind, (int(used.get(kind, 0) + cap),) * 2)
        yield site
        assert [worker, *web.children()] == capped and worker.poll() is None


def refusal_of_command(site, kind, path):
    def cap():
        for limit, most in CAPS.items():
            resource.setrlimit(limit, (most, most))

    protocol = ["lrs2-id"] if kind == "text" else ["realssa-sim", "--metrics", "si_snri"]
    options = {"status": 1, "preexec_fn": cap, "environment": {"OMP_NUM_THREADS": "1"}}
    return run_program("avboard", "score", *protocol, site.folder / kind, path, **options).stderr.strip()


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_small_file_that_would_grow_past_a_limit(site, case, tmp_path):
    kind, build, named = PAST_A_LIMIT[case]
    (path := tmp_path / "upload").write_bytes(content := build())
    assert named in (cause := refusal_of_command(site, kind, path))
    reply = site.upload(kind, site.token, content, path.name).json()
    assert cause == (
        reply["detail"] if kind == "text" else site.wait_for(reply["id"], site.token, "rejected")["message"]
    )


@pytest.mark.parametrize(("kind", "named"), [("text", "limit of 64 MB"), ("audio", "limit of 10,240 MB")])
def test_a_file_of_11_gb_is_refused_unread(site, kind, named, tmp_path):
    with (path := tmp_path / "upload").open("wb") as hollow:
        hollow.truncate(11 * GB)
    assert named in (cause := refusal_of_command(site, kind, path))

    track = f"challenges/{kind}/tracks/main/"
    announced = {"file_name": path.name, "size": 11 * GB, "fingerprint": "0" * 64}
    assert site.api(track + "uploads/", site.token, json=announced).json()["detail"] == cause
    web = HTTPConnection("127.0.0.1", site.port, timeout=60)
    headers = {"Authorization": f"Token {site.token}", "Content-Type": "multipart/form-data; boundary=b"}
    web.request("POST", f"/api/v1/{track}submissions/", headers=headers | {"Content-Length": str(11 * GB)})
    assert json.load(web.getresponse())["detail"] == cause
    web.close()
