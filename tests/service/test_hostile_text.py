"""Text that a database cannot store, by the routes that Schemathesis does not take."""

import json

import pytest

from tests.service.scene import API, DESK, ORGANIZED, TEAM, TRACK, hypotheses
from tests.support.data import as_tsv

HOSTILE = ("a\0b", "a\ud800b", "²", "9" * 5000)
PAGES = {
    TEAM: ("action", "register rename invite accept drop", "note terms_sha256 name username invitation"),
    DESK: ("action", "notice reveal rescore", "en zh round track"),
    DESK + "entrants/": ("action", "approve reset", "user reason"),
    DESK + "file/": ("stamp", "any", "text"),
    "/submissions/{id}/": ("action", "edit disqualify", "name description links training_data reason"),
    "/accounts/tokens/": ("name", "any", "name"),
    "/accounts/password/reset/": ("account", "any", "account"),
    "/language/": ("language", "en", "next"),
}


def send(client, path, fields, file_name="a.tsv", content=b""):
    """In UTF-7, which a request may ask for, and in which half a surrogate pair can be written."""
    parts = [(f'name="{name}"', value.encode("utf-7")) for name, value in fields.items()]
    parts.append(
        (
            "name=\"file\"; filename*=utf-7''"
            + "".join(f"%{byte:02x}" for byte in file_name.encode("utf-7")),
            content,
        )
    )
    body = b"".join(
        b"--b\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n" % (head.encode(), data)
        for head, data in parts
    )
    return [
        client.generic(
            "POST", path, body + b"--b--\r\n", f"multipart/form-data; boundary=b{charset}"
        ).status_code
        for charset in ("", "; charset=utf-7")
    ]


@pytest.mark.parametrize("text", HOSTILE, ids=("NUL", "surrogate", "superscript", "number"))
def test_no_form_or_query_fails(scene, chair, settings, text):
    settings.SENDS_MAIL = True
    scene.apply(
        top=ORGANIZED,
        rounds='[[rounds]]\nslug = "dev"\nsubmissions_per_day = 100\nopens = 2020-01-01T00:00:00Z',
    )
    id_, good, statuses = chair.enter(hypotheses())["id"], as_tsv(hypotheses()), []
    manifest = (scene.folder / "set/manifest.jsonl").read_bytes()
    for path, content in (
        (API + "submissions/", good),
        (TRACK + "submit/", good),
        ("/api/v1/assets/", manifest),
        ("/organize/", manifest),
    ):
        statuses += send(chair, path, {}, text + ".jsonl" * (content is manifest), content)
        for field in (
            "name",
            "description",
            "links",
            "architecture",
            "visibility",
            "trained_on_lrs2",
            text[:9].encode("utf-7").decode(),
        ):
            statuses += send(chair, path, {field: text}, content=content)
    for declared in ({text: 1}, {"trained_on_lrs2": text}):
        statuses += send(chair, API + "submissions/", {"declarations": json.dumps(declared)}, content=good)
    for content in (json.dumps(hypotheses() | {text: text}), json.dumps(hypotheses() | {"public0": text})):
        statuses += send(chair, API + "submissions/", {}, "a.json", content.encode())
    for path, (key, choices, fields) in PAGES.items():
        for choice in choices.split():
            statuses += send(chair, path.format(id=id_), {key: choice} | dict.fromkeys(fields.split(), text))
    for name in ("search", "round", "version", "page", "speaker", "entry", "streaming", "show"):
        for path in (TRACK, DESK + "submissions/", "/compare/", f"/results/{id_}/"):
            statuses.append(chair.get(path, {name: text.encode(errors="surrogatepass")}).status_code)
    assert 201 in statuses and max(statuses) < 500
