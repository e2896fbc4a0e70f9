"""The real web server, set up for a TLS proxy. The tests share one, and the last stops it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPResponse

import httpx
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.audio_uploads import add_audio_challenge, write_noise_set
from tests.support.installation import POSTGRES, installed, wait_until
from tests.support.servers import free_port, wait_for_port

SETTINGS = {
    "AVBOARD_PUBLIC_URL": "https://board.example.org",
    "AVBOARD_LOG_FORMAT": "json",
    "AVBOARD_METRICS_TOKEN": "scrape",
    "AVBOARD_RATE_CHECK": "6/h",
    "AVBOARD_WEB_PROCESSES": "2",
}
PROXY = {"Host": "board.example.org", "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}
TRACK = "challenges/c/tracks/main/"
SLOW_CLIENTS = 30
HELD_BACK = 10
FORM = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.zip"\r\n\r\nzip\r\n--b--\r\n'


@pytest.fixture(scope="module")
def site(stack, tmp_path_factory):
    with installed(folder := tmp_path_factory.mktemp("web"), stack, **SETTINGS) as site:
        # Its inputs are more than a socket's buffers hold.
        add_audio_challenge(site, "c", write_noise_set(folder / "set", 12, 20))
        site.token, site.port = site.add_user("lab"), free_port()
        site.url = f"http://127.0.0.1:{site.port}"
        site.web, site.log = site.start("web", "--port", str(site.port))
        site.http.headers.update(PROXY)
        wait_for_port(site.port)
        wait_until(lambda: len(site.web.children()) == 2)
        yield site


def in_each_process(site, ask, times):
    """One process at a time is awake."""
    replies = []
    for asleep in site.web.children():
        asleep.suspend()
        try:
            with httpx.Client(base_url=site.url, headers=PROXY, verify=False, timeout=60) as client:
                replies += [ask(client) for _ in range(times)]
        finally:
            asleep.resume()
    return replies


def begin(site, method, path, body=b""):
    """A request that lacks its end, or whose reply no one reads."""
    web = HTTPConnection("127.0.0.1", site.port, timeout=60)
    headers = {"Authorization": f"Token {site.token}", "Content-Type": "multipart/form-data; boundary=b"}
    web.request(
        method, f"/api/v1/{path}", body[:-HELD_BACK], PROXY | headers | {"Content-Length": str(len(body))}
    )
    return web


def test_only_the_probes_answer_over_plain_http_and_to_any_host(site):
    plain = {"Host": "10.1.2.3:8000", "X-Forwarded-Proto": "http"}
    assert site.http.get(site.url + "/health/", headers=plain).json() == {"status": "ok"}
    moved = site.http.get(site.url + "/published/", headers={"X-Forwarded-Proto": "http"})
    assert moved.headers["Location"] == "https://board.example.org/published/"
    assert site.http.get(site.url).headers["Strict-Transport-Security"] == "max-age=15552000"


@pytest.mark.parametrize("charset", ["charset=utf-7", "charset=hex", "CHARSET*=unknown''%41"])
def test_a_request_cannot_choose_a_codec(site, charset):
    headers = {"Content-Type": f"text/plain; {charset}"}
    reply = site.http.get(f"{site.url}/api/v1/{TRACK}board/?round=%2B2AA-", headers=headers)
    assert reply.status_code == 400 and "+2AA-" in reply.json()["detail"]


def test_the_processes_share_rate_limits_and_request_counts(site):
    lab = {"Authorization": f"Token {site.token}"}
    checks = in_each_process(site, lambda client: client.post(f"/api/v1/{TRACK}check/", headers=lab), 4)
    assert [reply.status_code for reply in checks] == [400] * 6 + [429] * 2
    scraper = {"Authorization": "Bearer scrape"}
    for reply in in_each_process(site, lambda client: client.get("/metrics/", headers=scraper), 1):
        samples = (each for family in text_string_to_metric_families(reply.text) for each in family.samples)
        found = {
            (s.name, s.labels.get("status")): s.value for s in samples if "api_check" in s.labels.values()
        }
        assert found["avboard_requests_total", "400"] == 6
        assert found["avboard_request_seconds_count", None] == 8


def test_slow_transfers_hold_up_no_reader_and_take_no_connection(site):
    with ExitStack() as transfers:
        for _ in range(SLOW_CLIENTS):
            transfers.enter_context(closing(begin(site, "POST", TRACK + "submissions/", FORM)))
            transfers.enter_context(closing(download := begin(site, "GET", TRACK + "inputs/")))
            assert transfers.enter_context(download.getresponse()).status == 200
        with ThreadPoolExecutor(40) as readers:
            assert list(readers.map(site.board, "c" * 40)) == [[]] * 40
        if site.environment["DATABASE_URL"]:
            [[others]] = site.query(
                "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
            )
            assert others <= 24


def test_it_outlasts_its_database(site):
    if not (url := site.environment["DATABASE_URL"]):
        pytest.skip("SQLite is never away")
    name, paths = url.rpartition("/")[2], ("/health/", f"/{TRACK}", f"/api/v1/{TRACK}board/")
    with psycopg.connect(POSTGRES, autocommit=True) as postgres:
        for is_there, status in ((True, 200), (False, 503), (True, 200)):
            postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {is_there}")
            postgres.execute(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", [name]
            )
            assert [site.http.get(site.url + path).status_code for path in paths * 2] == [status] * 6


def test_a_request_in_flight_outlasts_sigterm_and_the_log_is_json_with_no_secret(site):
    for path in ("accounts/password/reset/MQ/hush/", "accounts/email/hush/", "?q=hush"):
        site.http.get(f"{site.url}/{path}")
    site.http.get(f"{site.url}/?q=hush", headers={"Host": "elsewhere.invalid"})
    with socket.create_connection(("127.0.0.1", site.port)) as garbled:
        garbled.sendall(b"GET /?q=hush\r\n\r\n")
        HTTPResponse(garbled).begin()
    site.http.close()

    with closing(upload := begin(site, "POST", TRACK + "submissions/", FORM)):
        port = upload.sock.getsockname()[1]
        wait_until(
            lambda: any(
                c.raddr and c.raddr.port == port for p in site.web.children() for c in p.net_connections()
            )
        )
        site.web.terminate()
        wait_until(lambda: len(site.web.children()) == 1)
        upload.send(FORM[-HELD_BACK:])
        assert upload.getresponse().status == 201
    assert site.web.wait(60) == 0

    lines = [json.loads(line) for line in site.log.read_text().splitlines()]
    assert {"gunicorn.error", "django.security.DisallowedHost"} <= {line["logger"] for line in lines}
    expected = {"level": "INFO", "route": "api_submit", "status": 201, "address": "192.0.2.1"}
    assert expected.items() <= lines[-1].items()
    assert "hush" not in str(lines) and site.token not in str(lines)
