import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from playwright.sync_api import expect

from tests.end_to_end.visiting import send_form, sign_up
from tests.support.data import write_manifest

pytestmark = pytest.mark.ci_stack("embedded")

GOOD = b"a one\nb two\n"
UTTERANCES = [{"id": "a", "text": "one"}, {"id": "b", "text": "two"}]
BAD = {
    "missing.txt": (b"a one\n", "missing_ids"),
    "重复.txt": (GOOD * 2, "repeated_ids"),
    "empty.txt": (b"", "empty_file"),
    "picture.png": (b"\x89PNG\r\n\x1a\n\x00\x00\x00\r", "unreadable"),
    "huge.txt": (b"a " + b"x" * 70 * 2**20, "too_large"),
}


def test_every_route_gives_the_same_refusal_and_spends_no_quota(service, browser, tmp_path):
    service.add_challenge("strict", write_manifest(tmp_path, UTTERANCES), per_day=1)
    page = sign_up(browser, service, "careless")
    page.goto("/accounts/tokens/")
    page.get_by_role("button", name="Create token").click()
    token = page.inner_text("#new-token")
    service.run("avb", "login", service.url, "--token", token)

    for name, (content, code) in BAD.items():
        (path := tmp_path / name).write_bytes(content)
        reply = service.upload("strict", token, content, name)
        assert (reply.status_code, reply.json()["code"]) == (400, code)
        detail = reply.json()["detail"]
        assert service.run("avboard", "score", "lrs2-id", tmp_path, path, status=1).stderr == detail + "\n"
        client = service.run("avb", "submit", "strict", "main", path, "--json", status=1)
        assert (client.stderr, json.loads(client.stdout)) == (detail + "\n", reply.json())
        send_form(page, "strict", path)
        expect(page.locator("#refusal-text")).to_have_text(detail)

    assert service.api("submissions/", token).json()["count"] == 0
    assert service.upload("strict", token, GOOD).status_code == 201


def test_of_eight_simultaneous_uploads_under_a_quota_of_one_exactly_one_is_accepted(service, tmp_path):
    token, start = service.add_user("eager"), Barrier(8)
    uploads = service.folder / "data/files/uploads"

    def upload(challenge):
        start.wait()
        return service.upload(challenge, token, GOOD).status_code

    for challenge in ("race-1", "race-2", "race-3"):
        service.add_challenge(challenge, write_manifest(tmp_path, UTTERANCES), per_day=1)
        stored_before = len(list(uploads.glob("*")))
        with ThreadPoolExecutor(8) as pool:
            assert sorted(pool.map(upload, [challenge] * 8)) == [201] + [429] * 7
        assert len(list(uploads.glob("*"))) == stored_before + 1
    assert service.api("submissions/", token).json()["count"] == 3
