"""The bucket's storage, before a store that misbehaves."""

import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from leaderboard.files.bucket import BucketStorage
from leaderboard.files.disk import sha256_of
from leaderboard.refusals import Unavailable


class Store(BaseHTTPRequestHandler):
    """A file holds the port that it was asked from."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.path.endswith("/absent"):
            return self.reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        self.close_connection = self.path.endswith("/cut")
        self.reply(200, b"%d" % self.client_address[1], lacking=self.close_connection)

    def do_DELETE(self):
        self.reply(403, b"<Error><Code>AccessDenied</Code></Error>")

    def reply(self, status, body, lacking=0):
        self.send_response(status)
        self.send_header("Content-Length", len(body) + lacking)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def storage(settings, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as store:
        Thread(target=store.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{store.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "scratch")
        settings.BUCKET = "avboard"
        yield BucketStorage()
        store.shutdown()


def test_a_reply_that_breaks_off_is_an_outage_and_an_absent_file_is_none(storage):
    for attempt in (lambda: sha256_of(storage.open("cut")), lambda: storage.delete("any")):
        with pytest.raises(Unavailable):
            attempt()
    with pytest.raises(FileNotFoundError):
        storage.open("absent")


def test_a_forked_process_has_a_connection_of_its_own(storage):
    ours = storage.open("port").read()
    if not (child := os.fork()):
        try:
            os._exit(storage.open("port").read() == ours)
        finally:
            os._exit(2)
    assert (os.waitpid(child, 0)[1], storage.open("port").read()) == (0, ours)
