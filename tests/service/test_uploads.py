import io
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from evaluator.limits import Limits
from leaderboard.challenges.models import Round
from leaderboard.files.scratch import clear_scratch
from leaderboard.submissions.models import Submission
from leaderboard.uploads.expiry import expire_uploads
from leaderboard.uploads.models import Upload
from tests.service.scene import API, TRACK, Entrant, hypotheses
from tests.support.audio_uploads import CHUNK, QUICK_ROUND, RATE, checksum, fingerprint, write_noise_set

DATA = random.Random(0).randbytes(2 * CHUNK + 1000)
SAME_BUT_THE_MIDDLE = DATA[:CHUNK] + b"x" + DATA[CHUNK + 1 :]
SMALL = b"an archive"
LISTING = [{"path": f"out/u{n}.wav", "rate": RATE, "frames": RATE} for n in range(3)]


class Uploader(Entrant):
    def begin(self, data=DATA, **fields):
        described = {"file_name": "out.tar", "size": len(data), "fingerprint": fingerprint(data)}
        return self.post(API + "uploads/", described | fields, "application/json")

    def url_for(self, data=DATA):
        return f"/api/v1/uploads/{self.begin(data).json()['id']}/"

    def chunk(self, url, offset, data=DATA, length=CHUNK, sha256=None, **extra):
        body = data[offset : offset + length]
        return self.put(f"{url}?offset={offset}&sha256={sha256 or checksum(body)}", body, **extra)

    def fill(self, url, data=DATA):
        for offset in range(self.received(url), len(data), CHUNK):
            assert self.chunk(url, offset, data).status_code == 200
        return url

    def received(self, url):
        return self.get(url).json()["received"]

    def finish(self, url):
        return self.generic("POST", url + "submit/")

    def check(self, lines):
        body = lines if isinstance(lines, bytes) else "\n".join(map(json.dumps, lines))
        return self.post(API + "check/?name=out", body, "application/jsonl")


class Dropped(io.BytesIO):
    def read(self, size=-1):
        if data := super().read(size):
            return data
        raise ConnectionResetError


@pytest.fixture
def lab(scene):
    write_noise_set(scene.folder / "set")
    scene.apply(protocol="realssa-sim", rounds=QUICK_ROUND + "submissions_per_day = 1")
    return Uploader("lab")


def entries():
    """Without the baseline."""
    return Submission.objects.exclude(uploader=None)


def incoming(scene):
    return list((scene.folder / "files").glob("incoming/*"))


def assert_stored_once(scene, data):
    submission = entries().get()
    assert (submission.file_size, submission.file_sha256) == (len(data), checksum(data))
    assert [checksum(path.read_bytes()) for path in scene.uploads()] == [checksum(data)]


def at_once(count, request):
    start = Barrier(count)

    def send(number):
        start.wait()
        try:
            return request(number)
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(send, range(count)))


@pytest.mark.parametrize("path", [API + "submissions/", TRACK + "submit/"])
@pytest.mark.parametrize("data", [SMALL, DATA], ids=["small", "large"])
def test_an_archive_in_one_request(scene, lab, path, data):
    assert lab.send(data, path, "out.tar").status_code in (201, 302)
    assert_stored_once(scene, data)
    assert incoming(scene) == []


@pytest.mark.parametrize("stream", [io.BytesIO, Dropped])
def test_half_of_a_form_is_not_submitted(scene, lab, stream):
    body = encode_multipart(BOUNDARY, {"file": SimpleUploadedFile("out.tar", DATA)})
    half = {"wsgi.input": stream(body[:CHUNK])}
    reply = lab.generic("POST", API + "submissions/", body, MULTIPART_CONTENT, **half)
    assert reply.json()["code"] in ("no_file", "cut_short")
    assert (entries().count(), incoming(scene)) == (0, [])


def test_an_upload_is_found_again_and_submitted_once(scene, lab):
    first = lab.begin(name="First")
    url = f"/api/v1/uploads/{first.json()['id']}/"
    assert (first.status_code, lab.chunk(url, 0).json()["received"]) == (201, CHUNK)
    assert lab.finish(url).json()["code"] == "upload_incomplete"
    again = lab.begin(name="Second")
    assert (again.status_code, again.json()) == (200, first.json() | {"received": CHUNK})
    assert "8.0\xa0MB of 16.0\xa0MB" in lab.get(TRACK + "submit/").text

    accepted = lab.finish(lab.fill(url))
    Round.objects.update(closes=datetime.now(UTC))
    repeated = lab.finish(url)
    assert (accepted.status_code, repeated.status_code, repeated.json()) == (201, 200, accepted.json())
    assert lab.chunk(url, 0).json()["submission"] == accepted.json()["id"]
    assert_stored_once(scene, DATA)
    assert (entries().get().name, incoming(scene)) == ("Second", [])


def test_faulty_chunks_lose_and_corrupt_nothing(scene, lab):
    url = lab.url_for()
    lab.chunk(url, 0)
    half = DATA[CHUNK : CHUNK + CHUNK // 2]
    faults = [
        ("bad_checksum", lab.chunk(url, CHUNK, sha256=checksum(b"other"))),
        ("cut_short", lab.chunk(url, CHUNK, **{"wsgi.input": io.BytesIO(half)})),
        ("cut_short", lab.chunk(url, CHUNK, **{"wsgi.input": Dropped(half)})),
        ("misplaced_chunk", lab.chunk(url, 2 * CHUNK)),
        ("misplaced_chunk", lab.chunk(url, 1)),
        ("misplaced_chunk", lab.chunk(url, CHUNK, length=0)),
        ("misplaced_chunk", lab.chunk(url, CHUNK, length=CHUNK - 1)),
        ("misplaced_chunk", lab.chunk(url, CHUNK, length=CHUNK + 1)),
        ("file_changed", lab.chunk(url, 0, DATA[1:])),
        ("invalid", lab.chunk(url, CHUNK, sha256="none")),
    ]
    assert [(reply.status_code, reply.json()["code"]) for _, reply in faults] == [(400, c) for c, _ in faults]
    assert lab.chunk(url, 0).json()["received"] == CHUNK
    # What a server leaves if it is killed while it writes a chunk.
    with incoming(scene)[0].open("ab") as part:
        part.write(b"torn" * 1000)
    lab.finish(lab.fill(url))
    assert_stored_once(scene, DATA)


def test_simultaneous_requests_act_once(scene, lab):
    copies = [copy(lab) for _ in range(4)]
    assert sorted(reply.status_code for reply in at_once(4, lambda n: copies[n].begin())) == [200] * 3 + [201]
    url = lab.url_for()
    assert {reply.json()["received"] for reply in at_once(4, lambda n: copies[n].chunk(url, 0))} == {CHUNK}
    lab.fill(url)
    replies = at_once(4, lambda n: copies[n].finish(url))
    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [201]
    assert_stored_once(scene, DATA)


def test_two_files_of_one_name_and_size_are_never_spliced(scene, lab):
    url = lab.url_for()
    lab.chunk(url, 0)
    assert lab.begin(SAME_BUT_THE_MIDDLE).json()["received"] == 0
    assert lab.finish(lab.fill(url, SAME_BUT_THE_MIDDLE)).json()["code"] == "file_changed"
    assert (lab.get(url).status_code, entries().count(), incoming(scene)) == (404, 0, [])


def test_bytes_that_the_disk_lost_are_asked_for_again(scene, lab):
    url = lab.fill(lab.url_for())
    incoming(scene)[0].unlink()
    assert (lab.finish(url).json()["code"], lab.received(url)) == ("upload_incomplete", 0)
    lab.finish(lab.fill(url))
    assert_stored_once(scene, DATA)


def test_what_would_be_refused_is_refused_before_any_byte_travels(lab):
    assert lab.begin(SMALL, size=10 * 2**30 + 1).json()["code"] == "too_large"
    assert lab.begin(b"").json()["code"] == lab.send(b"").json()["code"] == "empty_file"
    assert lab.begin(SMALL, name="x" * 101).json()["code"] == "name_too_long"
    assert lab.begin(SMALL, declarations={"steps": 1}).json()["code"] == "bad_declaration"
    assert lab.begin(SMALL, fingerprint="x").json()["code"] == "invalid"
    for body in ("[1]", "[" * 10**6, json.dumps({"name": "x" * 10**6})):
        assert lab.post(API + "uploads/", body, "application/json").json()["code"] == "parse_error"
    lab.send(SMALL)
    assert lab.begin(SMALL).status_code == 429
    Round.objects.update(closes=datetime.now(UTC))
    assert (lab.begin(SMALL).json()["code"], Upload.objects.count()) == ("no_open_round", 0)


def test_the_deadline_and_the_quota_apply_at_the_end_and_keep_the_bytes(lab):
    url = lab.fill(lab.url_for(SMALL), SMALL)
    lab.send(SMALL)
    assert lab.finish(url).status_code == 429
    Round.objects.update(submissions_per_day=2, closes=datetime.now(UTC))
    arrived_at = Upload.objects.get().arrived_at
    Upload.objects.update(arrived_at=arrived_at - timedelta(seconds=61))
    assert lab.finish(url).json()["code"] == "no_open_round"
    Upload.objects.update(arrived_at=arrived_at)  # Its last chunk came just before the deadline.
    assert lab.finish(url).status_code == 201


def test_an_upload_exists_only_for_its_owner(lab):
    url, rival = lab.fill(lab.url_for(SMALL), SMALL), Uploader("rival")
    replies = [rival.get(url), rival.chunk(url, 0, SMALL), rival.finish(url), rival.delete(url)]
    assert [reply.status_code for reply in replies] == [404] * 4
    assert (rival.begin(SMALL).json()["received"], Client().get(url).status_code) == (0, 401)


def test_a_session_needs_its_csrf_token(lab):
    url = lab.url_for(SMALL)
    lab.headers, lab.handler.enforce_csrf_checks = {}, True
    lab.defaults.clear()
    assert [lab.begin(SMALL).status_code, lab.chunk(url, 0, SMALL).status_code] == [403, 403]
    lab.defaults["HTTP_X_CSRFTOKEN"] = lab.get(TRACK + "submit/").cookies["csrftoken"].value
    assert lab.finish(lab.fill(url, SMALL)).status_code == 201


def test_a_user_holds_three_uploads_and_an_idle_one_gives_way(scene, lab):
    urls = [lab.fill(lab.url_for(data), data) for data in (b"a", b"b", b"c")]
    assert (lab.begin(b"d").json()["code"], lab.begin(b"a").status_code) == ("too_many_uploads", 200)
    Upload.objects.filter(fingerprint=fingerprint(b"b")).update(
        touched_at=datetime.now(UTC) - timedelta(hours=1)
    )
    assert lab.begin(b"d").status_code == 201
    assert lab.delete(urls[2]).status_code == 204
    assert [lab.get(url).status_code for url in urls] == [200, 404, 404]
    assert [path.read_bytes() for path in incoming(scene)] == [b"a"]


def test_old_uploads_and_leftovers_expire_and_submissions_stay(scene, lab):
    old, submitted = (lab.fill(lab.url_for(data), data) for data in (b"old", SMALL))
    Upload.objects.update(touched_at=(long_ago := datetime.now(UTC) - timedelta(hours=49)))
    fresh = lab.fill(lab.url_for(b"fresh"), b"fresh")
    lab.finish(submitted)
    Upload.objects.exclude(submission=None).update(touched_at=long_ago)
    (scene.folder / "files/incoming/leftover").write_bytes(b"half a form")
    for path in incoming(scene):
        os.utime(path, (0, 0))
    expire_uploads()
    clear_scratch()
    assert [lab.get(url).status_code for url in (old, submitted, fresh)] == [404, 404, 200]
    assert [path.read_bytes() for path in incoming(scene)] == [b"fresh"]
    assert_stored_once(scene, SMALL)


def test_a_listing_is_checked_without_quota(lab):
    lab.send(SMALL)
    assert lab.check(LISTING).json() == {"notices": []}
    assert lab.check([{"path": line["path"]} for line in LISTING]).status_code == 200
    assert lab.check([line | {"rate": 8000, "frames": 8000} for line in LISTING]).json()["notices"]
    assert lab.check(LISTING[1:]).json()["code"] == "missing_ids"
    assert "u0" in lab.check([LISTING[0] | {"frames": 2 * RATE}, *LISTING[1:]]).json()["detail"]
    for bad in (b"[]", b"\xff", b'{"path": "a", "rate": 0}', b'{"path": "%s"}' % (b"x" * 10_000)):
        assert lab.check(bad).json()["code"] == "bad_listing"


def test_a_listing_may_be_as_long_as_an_archive_and_no_longer(lab, settings):
    extra = [{"path": f"out/extra-{n}.wav", "rate": RATE, "frames": RATE} for n in range(200_000 - 3)]
    assert lab.check(LISTING + extra).status_code == 200
    settings.LIMITS = Limits(archive_files=2)
    assert lab.check(LISTING).json()["code"] == "too_many_files"
    assert lab.check(extra[:1000]).json()["code"] == "too_large"


def test_transcripts_are_checked_without_being_submitted(scene):
    scene.apply()
    lab = Entrant("lab")
    assert '"stray"' in lab.send(hypotheses() | {"stray": "x"}, API + "check/").json()["notices"][0]
    assert lab.send(hypotheses(count=9), API + "check/").json() == lab.send(hypotheses(count=9)).json()
    assert (entries().count(), scene.uploads()) == (0, [])
