"""Deadline night on loopback: clients read a large board without a pause, while others upload."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice
from typing import Any

import httpx
import numpy as np

from benchmarks.boards import BOARD, MANY, UTTERANCES
from benchmarks.corpora import LIBRISPEECH, damaged
from benchmarks.measuring import Row, show
from benchmarks.stacks import service, stacks_at_hand
from tests.support.audio_uploads import CHUNK, add_audio_challenge, checksum, fingerprint, write_noise_set
from tests.support.data import ROOT, as_tsv
from tests.support.formats import tarred
from tests.support.installation import Installation, wait_until

READERS, UPLOADERS, SECONDS = 50, 20, 30
# Each uploader begins one this often, or as soon as the last is done. It bounds the disk that a run takes.
UPLOAD_EVERY_SECONDS = 3
SCORING_SECONDS = 600
READS = {
    "board page": BOARD,
    "board API": f"api/v1/{BOARD}board/",
    "sorted board page": f"{BOARD}?sort=-deletions",
}
ADD_USERS = """
import sys
from leaderboard.installation import load_django
load_django()
from leaderboard.accounts.models import User
from leaderboard.accounts.tokens import issue_token
for number in range(int(sys.argv[1])):
    print(issue_token(User.objects.create(username=f"uploader-{number}"), "load"))
"""


@dataclass
class Load:
    site: Installation
    until: float = 0
    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: list[str] = field(default_factory=list)
    # Each accepted upload's id, token and SHA-256.
    accepted: list[tuple[int, str, str]] = field(default_factory=list)

    def run(self, readers: int, uploaders: int, seconds: float, transcripts: bytes, audio: bytes) -> float:
        """Gives how long it took, with the requests that were in flight at the end."""
        tokens = self.site.run("python", "-c", ADD_USERS, uploaders).stdout.split()
        ways = cycle([(self._send_whole, transcripts), (self._send_in_chunks, audio)])
        jobs = [partial(self._read, number) for number in range(readers)]
        jobs += [partial(self._upload, token, *next(ways)) for token in tokens]
        self.until = time.monotonic() + seconds
        with ThreadPoolExecutor(len(jobs)) as pool:
            for job in [pool.submit(job) for job in jobs]:
                job.result()
        return seconds + time.monotonic() - self.until

    def lost(self) -> list[int]:
        """Those that do not end as scored, from the very bytes that were sent."""
        lost, deadline = [], time.monotonic() + SCORING_SECONDS
        for id_, token, sha256 in self.accepted:
            with suppress(AssertionError):
                scored = self.site.wait_for(id_, token, seconds=deadline - time.monotonic())
                if scored["provenance"]["file_sha256"] == sha256:
                    continue
            lost.append(id_)
        return lost

    def _read(self, number: int) -> None:
        with self._client() as client:
            for kind, path in islice(cycle(READS.items()), number, None):
                if time.monotonic() > self.until:
                    return
                with suppress(httpx.HTTPError):
                    self._timed(kind, partial(client.get, path))

    def _upload(self, token: str, send: Callable[[httpx.Client, bytes], Any], content: bytes) -> None:
        sha256 = checksum(content)
        with self._client(Authorization=f"Token {token}") as client:
            while (began := time.monotonic()) < self.until:
                with suppress(httpx.HTTPError):
                    self.accepted.append((send(client, content).json()["id"], token, sha256))
                time.sleep(max(0, min(began + UPLOAD_EVERY_SECONDS, self.until) - time.monotonic()))

    def _send_whole(self, client: httpx.Client, content: bytes) -> httpx.Response:
        send = partial(client.post, f"api/v1/{BOARD}submissions/", files={"file": ("hyp.tsv", content)})
        return self._timed("transcript upload", send)

    def _send_in_chunks(self, client: httpx.Client, content: bytes) -> httpx.Response:
        file = {"file_name": "out.tar", "size": len(content), "fingerprint": fingerprint(content)}
        begin = partial(client.post, "api/v1/challenges/audio/tracks/main/uploads/", json=file)
        path = f"api/v1/uploads/{self._timed('start of an audio upload', begin).json()['id']}/"
        for offset in range(0, len(content), CHUNK):
            chunk = content[offset : offset + CHUNK]
            query = f"?offset={offset}&sha256={checksum(chunk)}"
            self._timed("chunk", partial(client.put, path + query, content=chunk))
        return self._timed("end of an audio upload", partial(client.post, path + "submit/"))

    def _client(self, **headers: str) -> httpx.Client:
        # Loading certificates for each of 70 clients would take seconds, and this is plain HTTP.
        return httpx.Client(base_url=self.site.url, headers=headers, timeout=60, verify=False)

    def _timed(self, kind: str, request: Callable[[], httpx.Response]) -> httpx.Response:
        """Nothing is tried again, so every failure shows."""
        began = time.perf_counter()
        try:
            return request().raise_for_status()
        except httpx.HTTPError as error:
            self.failures.append(f"{kind}: {error!r:.150}")
            raise
        finally:
            self.times[kind].append(time.perf_counter() - began)


def add_audio(site: Installation, clips: int, seconds: int) -> bytes:
    """Adds the challenge for audio, and gives an upload of 128 KB for each second."""
    write_noise_set(site.folder / "noise", clips, seconds, outputs := site.folder / "outputs")
    add_audio_challenge(site, "audio", site.folder / "noise", per_day=1000)
    return bytes(tarred({path.name: path.read_bytes() for path in outputs.iterdir()}, "w"))


def load() -> Iterator[Row]:
    corpus = damaged(LIBRISPEECH, UTTERANCES, 0.3, " ")
    for stack in stacks_at_hand():
        with service(stack, corpus) as site:
            site.run("python", "-m", "benchmarks.fill_board", UTTERANCES, MANY, cwd=ROOT)
            wait_until(lambda: site.api(BOARD + "board/").json()["count"] == MANY, 900, 1)
            audio, run = add_audio(site, clips=20, seconds=5), Load(site)
            took = run.run(READERS, UPLOADERS, SECONDS, as_tsv(corpus.by_id), audio)
            for kind, times in sorted(run.times.items()):
                median, slow = map(show, np.percentile(times, [50, 95]))
                yield Row(
                    f"Under load: {kind}, {stack}",
                    f"{len(times) / took:.1f} a second; median {median}, 95% within {slow}",
                )
            count, lost = sum(map(len, run.times.values())), run.lost()
            yield Row(
                f"Failed requests, of {count:,} from {READERS} readers and {UPLOADERS} uploaders, {stack}",
                "; ".join([str(len(run.failures)), *run.failures[:3]]),
                "0",
                not run.failures,
            )
            yield Row(f"Lost uploads, of {len(run.accepted)}, {stack}", str(len(lost)), "0", not lost)
