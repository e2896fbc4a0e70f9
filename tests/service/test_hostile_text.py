"""Text that a database cannot store, by the routes that Schemathesis does not take."""

import json
from urllib.parse import quote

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
QUERIES = {
    TRACK: "round split version division page speaker sort entry_kind training streaming",
    TRACK + "export.csv": "entry column",
    TRACK + "inputs/": "round",
    DESK + "submissions/": "search show page",
    DESK + "entrants/": "search page",
    "/compare/": "entry metric split version speaker",
    "/results/{id}/": "version",
    "/results/{id}/speakers.svg": "split",
    "/submissions/{id}/analysis/": "split",
}


def send(client, path, fields, file_name="a.tsv", content=b""):
    """A file's name may be in any encoding, and in UTF-7 half a surrogate pair can be written."""
    parts = [(f'name="{name}"', value.encode(errors="surrogatepass")) for name, value in fields.items()]
    parts.append((f"name=file; filename*=utf-7''{quote(file_name.encode('utf-7'))}", content))
    part = b"--b\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n"
    body = b"".join(part % (head.encode(), data) for head, data in parts) + b"--b--\r\n"
    return client.generic("POST", path, body, "multipart/form-data; boundary=b").status_code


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
        statuses.append(send(chair, path, {}, text + ".jsonl" * (content is manifest), content))
        for field in (
            "name",
            "description",
            "links",
            "architecture",
            "visibility",
            "trained_on_lrs2",
            text[:9].encode("utf-7").decode(),
        ):
            statuses.append(send(chair, path, {field: text}, content=content))
    for declared in ({text: 1}, {"trained_on_lrs2": text}):
        statuses.append(
            send(chair, API + "submissions/", {"declarations": json.dumps(declared)}, content=good)
        )
    for content in (json.dumps(hypotheses() | {text: text}), json.dumps(hypotheses() | {"public0": text})):
        statuses.append(send(chair, API + "submissions/", {}, "a.json", content.encode()))
    for path, (key, choices, fields) in PAGES.items():
        for choice in choices.split():
            statuses.append(
                send(chair, path.format(id=id_), {key: choice} | dict.fromkeys(fields.split(), text))
            )
    for path, names in QUERIES.items():
        for name in names.split():
            query = {"entry": [id_, id_]} if path == "/compare/" else {}
            statuses.append(
                chair.get(
                    path.format(id=id_), query | {name: text.encode(errors="surrogatepass")}
                ).status_code
            )
    assert 201 in statuses and max(statuses) < 500
