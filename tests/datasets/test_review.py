import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from tests.datasets.test_alignment import align, record, search
from tests.end_to_end.conftest import browser  # noqa: F401
from tests.support.installation import PROGRAMS
from tests.support.recordings import syllables


@contextmanager
def reviewing(folder):
    command = [PROGRAMS / "avboard", "dataset", "align", "review", folder / "work", "--port", "0"]
    # A shell's background job ignores Ctrl-C, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield [server.stdout.readline().split()[-1] for _ in range(4)]
        finally:
            server.send_signal(signal.SIGINT)
            try:
                said = server.communicate(timeout=30)[1]
            finally:
                server.kill()
    assert server.returncode == 0 and "Traceback" not in said, said


@pytest.fixture
def folder(tmp_path):
    twice, other, unfilmed = map(syllables, range(3))
    record(tmp_path, [twice, other, unfilmed], [twice, twice, other], "01/a.mp4", frame_rate=25)
    record(tmp_path, [], [unfilmed], "01/b.wav")
    search(tmp_path)
    return tmp_path


def states(folder):
    return [each["state"] for each in align("status", folder / "work", "--json")["utterances"]]


def test_simultaneous_reviewers_with_secret_links_that_outlast_the_server(folder):
    with reviewing(folder) as links, httpx.Client(trust_env=False, timeout=60) as http:

        def vote(link, candidate, verdict):
            return http.post(f"{link}{candidate}/vote", data={"verdict": verdict}).status_code

        assert len(set(links)) == 4
        for stranger in (links[0][:-2] + "/", links[0].rsplit("/", 2)[0] + "/"):
            for response in (
                http.get(stranger),
                http.get(f"{stranger}1/found"),
                http.get(f"{stranger}1/labelled"),
            ):
                assert response.status_code == 404 and "第0句" not in response.text
            assert vote(stranger, 1, "reject") == 404
        assert (vote(links[0], 99, "accept"), vote(links[0], 1, "maybe")) == (404, 400)
        part = http.get(f"{links[0]}1/found", headers={"Range": "bytes=4-7"})
        assert (part.status_code, part.content) == (206, b"ftyp")

        votes = [
            (link, n, verdict) for n, verdict in enumerate(("reject", "accept"), 1) for link in links * 2
        ]
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(lambda each: vote(*each), votes)) == {302}
        assert states(folder) == ["in_review", "accepted", "in_review"]
        assert all("new search 1 of 3" in http.get(link).text for link in links)

    (folder / "work/previews").rename(folder / "previews")
    (folder / "videos/01/a.mp4").unlink()
    with reviewing(folder) as again:
        assert [link.split("/")[-2] for link in again] == [link.split("/")[-2] for link in links]
        assert "a.mp4 is missing" in httpx.get(again[0], trust_env=False).text


def test_reviewing_by_keyboard_at_phone_width(folder, browser):  # noqa: F811
    with reviewing(folder) as links:
        page, asked, errors = browser.new_page(viewport={"width": 340, "height": 700}), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(links[0])

        def press(key, then):
            with page.expect_navigation():
                page.keyboard.press(key)
            expect(page.locator("main")).to_contain_text(then)
            assert page.evaluate("document.documentElement.scrollWidth") <= 340

        for key, player in (("p", "video"), ("l", "#labelled")):
            page.keyboard.press(key)
            expect(page.locator(player)).to_have_js_property("ended", True, timeout=30000)
        assert page.locator("video").evaluate("v => v.videoWidth > 0 && v.webkitAudioDecodedByteCount > 0")
        press("n", "new search 1 of 3")
        press("n", "第1句")
        assert states(folder)[0] == "dropped"
        press("u", "new search 1 of 3")
        press("y", "第1句")
        press("y", "第2句")
        expect(page.locator("audio#found")).to_have_js_property("duration", 1)
        page.get_by_role("button", name="It matches").focus()
        press("Enter", "Nothing is left")
        assert align("status", folder / "work", "--reviewers", 1, "--json")["total"]["accepted"] == 3
        assert not errors
        assert all(url.startswith((links[0].rsplit("/", 2)[0], "data:")) for url in asked)
        page.close()
