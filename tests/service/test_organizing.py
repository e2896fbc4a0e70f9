"""A challenge made and changed with no shell: through the API and the desk's forms."""

import json
from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from leaderboard.challenges.models import Challenge, Round, Track
from tests.service.scene import DESK, OPEN_ROUND, ORGANIZED, Entrant, hypotheses, ranking, utterances, work
from tests.support.bundles import packed, spoken_set, write_bundle
from tests.support.data import write_manifest
from tests.support.formats import zipped

DEFINITION = "/api/v1/challenges/c/definition/"
TRACK = {"slug": "t", "protocol": "lrs2-id", "test_set": "dev"}


def upload(organizer, path, **fields):
    return organizer.post(
        "/api/v1/assets/", {"file": SimpleUploadedFile(path.name, path.read_bytes()), **fields}
    )


def put(organizer, query="", **values):
    return organizer.put(DEFINITION + query, json.dumps({"tracks": [TRACK]} | values), "application/json")


def save(organizer, path, **changes):
    """Sends a form as a browser would, with all that it was drawn with."""
    page = organizer.get(path)
    drawn = {field.name: field.value() for field in page.context["form"]}
    drawn = {name: f"{v:%Y-%m-%dT%H:%M:%S}" if isinstance(v, datetime) else v for name, v in drawn.items()}
    sent = {
        name: value for name, value in (drawn | changes).items() if value is not None and value is not False
    }
    return organizer.post(path, {"stamp": page.context["stamp"]} | sent)


@pytest.fixture
def sha256(scene, chair):
    return upload(chair, packed(write_manifest(scene.folder / "dev", utterances()), "gztar")).json()["sha256"]


def test_the_api_takes_json_and_toml_and_freezes_as_the_command_does(scene, chair, sha256):
    assert put(chair, title={"en": "Lips", "zh-CN": "唇读"}).status_code == 200
    assert Entrant("lab").enter(hypotheses([0]))["provenance"]["test_set"]["name"] == "dev"
    assert "唇读" in Client(headers={"Accept-Language": "zh-CN"}).get("/challenges/c/").text
    toml = '[[tracks]]\nslug = "t"\nprotocol = "lrs2-id"\ntest_set = "dev"'
    assert chair.put(DEFINITION, toml, "application/toml").json() == chair.get(DEFINITION).json()
    assert scene.apply(top=ORGANIZED, rounds="").tracks.get().test_set.sha256 == sha256
    assert ranking() == [(1, "lab", 2.5)]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"titel": "x"}, "titel: This key is unknown"),
        ({"title": {"fr": "x"}}, "one for each language"),
        ({"title": "a\0b"}, "NUL"),
        (
            {"rounds": [{"slug": "r", "opens": "2027-01-01T00:00:00"}]},
            "rounds[1].opens: Give a date, a time and a zone",
        ),
        ({"rounds": [{"slug": "a"}, {"slug": "b"}]}, "It overlaps"),
        ({"tracks": [TRACK | {"protocol": "realssa-sim"}]}, 'tracks.t: dev, line 1: "mixture" is missing'),
        ({"tracks": [TRACK | {"test_set": "/etc"}]}, "uploaded nothing called"),
        ({"tracks": [TRACK | {"judges": {"asr": "/etc"}}]}, "would be a file on the server"),
        ({"pages": [{"slug": "p", "file": "/etc/hostname"}]}, "would be a file on the server"),
    ],
)
def test_a_fault_is_refused_with_its_place(chair, sha256, values, said):
    reply = put(chair, **values)
    assert (reply.status_code, said in reply.json()["detail"], Challenge.objects.count()) == (400, True, 0), (
        reply.json()
    )


def test_only_the_operator_raises_a_limit(scene, chair):
    upload(chair, packed(spoken_set(scene.folder / "dev", sample=1)))
    assert "at most 8,192" in put(chair, tracks=[TRACK | {"bundles": {"memory_mb": 10**6}}]).json()["detail"]


def test_organizers_have_rights_over_their_own_only(scene, chair, sha256):
    put(chair)
    other, lab = Entrant("other", is_organizer=True), Entrant("lab")
    assert [put(other).json()["code"], put(lab).json()["code"]] == ["slug_taken", "not_an_organizer"]
    assert upload(lab, scene.folder / "dev.tar.gz").status_code == 403
    by_hash = json.dumps({"tracks": [TRACK | {"test_set": f"sha256:{sha256}"}]})
    stolen = other.put("/api/v1/challenges/mine/definition/", by_hash, "application/json")
    assert "uploaded nothing called" in stolen.json()["detail"]
    put(chair, organizers=["other"])
    assert other.put(DEFINITION, by_hash, "application/json").json()["organizers"] == ["other"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a/manifest.jsonl": b"{}", "b/manifest.jsonl": b"{}"}, "no manifest.jsonl at its top"),
        ({"manifest.jsonl": b'{"id": 1}\n{"id": 1}'}, "line 2"),
        ({"manifest.jsonl": b'{"id": 1, "audio": "a.wav", "video": "a.mp4"}', "a.wav": b""}, '(1): "a.mp4"'),
        ({"../manifest.jsonl": b""}, "leaves the folder"),
    ],
)
def test_a_faulty_test_set_is_refused_and_leaves_nothing(scene, chair, files, said):
    (path := scene.folder / "set.zip").write_bytes(zipped(files))
    assert said in upload(chair, path).json()["detail"]
    assert (chair.get("/api/v1/assets/").json(), list(scene.folder.glob("files/test-sets/*"))) == ([], [])


def test_the_forms_make_a_draft_and_publish_it(chair, sha256):
    assert (
        save(chair, "/organize/new/", slug="c", protocol="lrs2-id", test_set=f"sha256:{sha256}").status_code
        == 302
    )
    assert [each.get("/challenges/c/").status_code for each in (Client(), chair)] == [404, 200]
    assert Client().get("/api/v1/challenges/").json() == []
    assert (
        save(chair, "/organize/new/", slug="c", protocol="cdsd-tta", test_set=f"sha256:{sha256}").status_code
        == 400
    )

    save(chair, DESK + "settings/rounds/main/", zone="Asia/Shanghai", closes="2999-01-01T08:00", blind=True)
    assert Round.objects.values_list("closes", "blind").get() == (datetime(2999, 1, 1, tzinfo=UTC), True)
    assert "It overlaps" in save(chair, DESK + "settings/rounds/", slug="later").text
    save(chair, DESK + "settings/tracks/main/", shares_inputs=False, **{"title.zh": "唇读"})
    assert Track.objects.values_list("shares_inputs", "titles").get() == (False, {"zh": "唇读"})
    save(
        chair,
        DESK + "settings/pages/",
        slug="rules",
        **{"text.en": "# Rules\r\n<script>x</script> ![a](http://x/a) [b](javascript:x)"},
    )
    chair.act(DESK, "publish")
    page = Client().get("/challenges/c/pages/rules/").text
    assert ["<h1>Rules" in page, "<script>x" in page, 'src="http' in page, 'href="javascript' in page] == [
        True,
        False,
        False,
        False,
    ]


def test_a_new_round_ends_the_one_without_a_deadline_and_a_test_set_can_be_renamed(chair, sha256):
    put(chair)
    assert 'name="remove"' not in chair.get(DESK + "settings/rounds/main/").text
    save(chair, DESK + "settings/rounds/", slug="final", zone="Asia/Shanghai", opens="2999-01-01T08:00")
    assert list(Round.objects.values_list("closes", flat=True)) == [datetime(2999, 1, 1, tzinfo=UTC), None]
    save(chair, DESK + "settings/tracks/t/", test_set_name="Lips")
    assert Entrant("lab").enter(hypotheses())["provenance"]["test_set"]["name"] == "Lips"


def test_a_file_that_is_no_manifest_is_refused_by_its_own_name(scene, chair):
    (path := scene.folder / "speakers.txt").write_text("a 1")
    assert upload(chair, path).json()["detail"].startswith("speakers.txt, line 1")


def test_saving_any_form_unchanged_changes_nothing(scene, chair):
    spoken_set(scene.folder / "set", sample=1)
    write_bundle(scene.folder / "tiny", "return ''", settings="weights = 'w.pt'")
    (scene.folder / "terms.md").write_text("第一条\n\n请公平参赛，不得使用测试集训练。\n", "gb18030")
    track = "groups = []\ninputs = ['audio']\nbundles.architectures.tiny = 'tiny'\ndescription = 'a\\nb'"
    rest = "closes = 2999-01-01T00:00:30+08:00\ntracks.t.test_set = 'set'\n"
    rest += "[[pages]]\nslug = 'terms'\nfile.zh = 'terms.md'"
    challenge = scene.apply(top=ORGANIZED + "title = 'Lips'", track=track, rounds=OPEN_ROUND + rest)
    for path in ("settings/", "settings/tracks/t/", "settings/rounds/dev/", "settings/pages/terms/"):
        assert save(chair, DESK + path).status_code == 302
    page = chair.get(DESK + "file/").context
    assert (
        chair.post(
            DESK + "file/", {"text": page["text"].replace("\n", "\r\n"), "stamp": page["stamp"]}
        ).status_code
        == 302
    )
    assert list(map(str, challenge.actions.all())) == ["Created the challenge."]
    assert str(scene.folder) not in page["text"]


def test_a_stale_form_cannot_undo_a_change(scene, chair):
    scene.apply(top=ORGANIZED)
    stamp = chair.get(DESK + "settings/").context["stamp"]
    scene.apply(top=ORGANIZED + "approval = true")
    assert "changed meanwhile" in save(chair, DESK + "settings/", stamp=stamp, approval=False).text


def test_a_corrected_test_set_is_rescored_from_the_form(scene, chair, sha256):
    put(chair)
    Entrant("lab").enter(hypotheses([0]))
    fixed = write_manifest(scene.folder / "fixed", utterances()[1:]) / "manifest.jsonl"
    test_set = "sha256:" + upload(chair, fixed, name="dev v2").json()["sha256"]
    assert 'name="rescore"' in save(chair, DESK + "settings/tracks/t/", test_set=test_set).text
    save(chair, DESK + "settings/tracks/t/", test_set=test_set, rescore="on")
    work()
    assert (ranking(), Track.objects.get().test_set.name) == ([(1, "lab", 0)], "dev v2")
