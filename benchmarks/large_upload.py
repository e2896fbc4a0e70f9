"""Sends 2 GB over HTTP, in chunks and in one request, and reads the web processes' peak memory."""

import hashlib
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import Row, peak_of, seconds, show
from tests.support.audio_uploads import RATE, add_audio_challenge, write_noise_set
from tests.support.data import write_manifest
from tests.support.installation import Installation, installed
from tests.support.servers import SeaweedFS, running

UPLOAD_BYTES = 2 * 2**30
FILES = 1024
MOST_MEGABYTES = 200
WEB_PROCESSES = 2


def large_upload() -> Iterator[Row]:
    yield from _measure("disk", {})
    with running(SeaweedFS) as store:
        store.create_bucket("bench")
        yield from _measure("a bucket", store.environment | {"AVBOARD_BUCKET": "bench"})


def _measure(storage: str, settings: dict[str, str]) -> Iterator[Row]:
    with TemporaryDirectory() as scratch, installed(Path(scratch), **settings) as site:
        outputs = _write_outputs(site.folder)
        add_audio_challenge(site, "bench", site.folder / "set")
        token = site.add_user("lab")
        site.serve("--no-workers")
        site.run("avb", "login", site.url, "--token", token)
        site.board("bench")
        yield Row(f"On {storage}: largest web process, before any upload", f"{_peak_megabytes(site)} MB")

        duration = seconds(partial(site.run, "avb", "submit", "bench", "main", outputs))
        yield from _rows("2 GB folder in chunks, `avb submit`", duration, site)

        with tarfile.open(packed := site.folder / "out.tar", "w", dereference=True) as archive:
            archive.add(outputs, "out")
        with packed.open("rb") as file:
            duration = seconds(lambda: site.upload("bench", token, file, "out.tar").raise_for_status())
            file.seek(0)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        yield from _rows("2 GB in one multipart request", duration, site)
        latest = site.api("submissions/", token).json()["results"][0]["id"]
        assert site.api(f"submissions/{latest}/", token).json()["provenance"]["file_sha256"] == sha256


def _write_outputs(folder: Path) -> Path:
    """Links to one file stand for all the outputs, to spare the disk. Nothing compresses them on the way."""
    length_seconds = -(-UPLOAD_BYTES // (FILES * RATE * 8))
    write_noise_set(folder / "set", 1, length_seconds, outputs := folder / "out")
    rows = [{"id": f"u{n}", "mixture": "m0.wav", "target": "t0.wav"} for n in range(FILES)]
    write_manifest(folder / "set", rows)
    for number in range(1, FILES):
        (outputs / f"u{number}.wav").hardlink_to(outputs / "u0.wav")
    return outputs


def _rows(work: str, duration: float, site: Installation) -> Iterator[Row]:
    peak = _peak_megabytes(site)
    yield Row(work, show(duration))
    yield Row(
        "Peak memory of the largest web process by then",
        f"{peak} MB",
        f"{MOST_MEGABYTES} MB",
        peak < MOST_MEGABYTES,
    )


def _peak_megabytes(site: Installation) -> int:
    port = int(site.url.rpartition(":")[2])
    web = [
        process
        for process in site.server.children(recursive=True)
        if any(connection.laddr.port == port for connection in process.net_connections())
    ]
    assert len(web) > WEB_PROCESSES
    return max(peak_of(process.pid) for process in web)
