"""A challenge with transcripts, audio and bundles, and seeded uploads for it."""

import io
import random
import tarfile
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass

import httpx
import numpy as np
import soundfile

from tests.support.bundles import LISTENS, RATE, WORDS, mixed_set, packed, spoken_set, write_bundle
from tests.support.data import as_tsv, read_manifest
from tests.support.installation import wait_until

RANKED_BY = {"words": "wer", "audio": "si_snri"}
CHALLENGE = """slug = "{slug}"
[[tracks]]
slug = "words"
protocol = "lrs2-id"
test_set = "words"
inputs = ["audio"]
min_group_size = 1
[[tracks]]
slug = "audio"
protocol = "realssa-sim"
test_set = "audio"
[[rounds]]
slug = "dev"
submissions_per_day = 1000
metrics = ["wer", "si_snri", "sdri"]
"""


@dataclass(frozen=True)
class Upload:
    name: str
    track: str
    file_name: str
    data: bytes


def write_challenge(folder, slug):
    if not (folder / "words").exists():
        spoken_set(folder / "words", public=6, private=2, sample=1)
        mixed_set(folder / "audio", public=8, private=4)
    (path := folder / f"{slug}.toml").write_text(CHALLENGE.format(slug=slug))
    return path


def make_uploads(folder, kinds, seed=0):
    """`kinds` holds "tsv", "zip", "tar.gz", "bundle" or "endless bundle" for each."""
    rng = random.Random(seed)
    return [_make(folder, kind, f"{kind} {number}", rng) for number, kind in enumerate(kinds)]


def _make(folder, kind, name, rng):
    if kind == "tsv":
        rows = read_manifest(folder / "words")
        hypotheses = {
            row["id"]: rng.choice([row["text"], row["text"], *rng.sample(WORDS, 1)]) for row in rows
        }
        return Upload(name, "words", "hyp.tsv", as_tsv(hypotheses))
    if kind.endswith("bundle"):
        deaf_to = rng.randrange(1, 7) / 20
        seconds = 100 if kind.startswith("endless") else 0.05
        body = f"time.sleep({seconds})\nif abs(audio[0] - {deaf_to}) < 0.01: return 'what'\n{LISTENS}"
        return Upload(name, "words", "model.zip", packed(write_bundle(folder / "bundle", body)).read_bytes())
    share, files, archive = rng.random(), {}, io.BytesIO()
    for row in read_manifest(folder / "audio"):
        target, mixture = (soundfile.read(folder / "audio" / row[key])[0] for key in ("target", "mixture"))
        soundfile.write(
            file := io.BytesIO(), np.float32(target + share * (mixture - target)), RATE, format="WAV"
        )
        files[f"{row['id']}.wav"] = file.getvalue()
    if kind == "zip":
        with zipfile.ZipFile(archive, "w") as zipped:
            for item in files.items():
                zipped.writestr(*item)
    else:
        with tarfile.open(fileobj=archive, mode="w:gz") as tarred:
            for path, data in files.items():
                (entry := tarfile.TarInfo(path)).size = len(data)
                tarred.addfile(entry, io.BytesIO(data))
    return Upload(name, "audio", f"out.{kind}", archive.getvalue())


def offer(site, slug, token, upload):
    path = f"challenges/{slug}/tracks/{upload.track}/submissions/"
    return site.api(path, token, files={"file": (upload.file_name, upload.data)}, data={"name": upload.name})


def send(site, slug, token, upload):
    """Tries until it is accepted, as a person would. Gives its id."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if (reply := offer(site, slug, token, upload)).status_code == 201:
                return reply.json()["id"]
            assert reply.status_code == 503, reply.text
        time.sleep(0.2)
    raise TimeoutError(f"{upload.name} was never accepted")


def values_of(site, id_, token, seconds=180):
    """Waits until the submission has them all."""

    def whole():
        entry = site.api(f"submissions/{id_}/", token).json()
        assert entry["status"] in ("queued", "running", "scored"), entry["message"]
        return entry["status"] == "scored" and not entry["pending"] and entry

    entry = wait_until(whole, seconds, 0.05, 0.5)
    return entry["metrics"], entry["groups"]


def boards_of(site, slug):
    """Without what differs between two runs of the same uploads."""
    return {
        track: sorted(
            (row["rank"], row["team"], row["metrics"][metric])
            for row in site.api(f"challenges/{slug}/tracks/{track}/board/").json()["results"]
        )
        for track, metric in RANKED_BY.items()
    }
