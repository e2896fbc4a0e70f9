import html
from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from evaluator.limits import Limits
from leaderboard.challenges.models import Round
from leaderboard.submissions.models import Submission
from leaderboard.teams.models import Team
from tests.service.scene import API, OPEN_ROUND, TRACK, Entrant, hypotheses, ranking, work
from tests.support.data import as_tsv
from tests.support.formats import zipped

FORM = TRACK + "submit/"


def test_a_submission_is_queued_and_then_scored_with_its_provenance(scene):
    test_set = scene.apply().tracks.get().test_set
    lab = Entrant("lab")
    reply = lab.send(hypotheses([0, 1, 5]) | {"stray": "x"}, name=" My\n model ")
    assert (reply.status_code, reply.json()["status"]) == (201, "queued")
    queued = lab.submission(reply.json()["id"])
    assert (queued["metrics"], queued["pending"], ranking()) == ({}, ["wer"], [])

    work()
    scored = lab.submission(queued["id"])
    assert (scored["status"], scored["name"], scored["pending"], scored["rank"]) == (
        "scored",
        "My model",
        [],
        1,
    )
    assert (scored["metrics"]["wer"], scored["groups"]["speaker"]["a"]["wer"]) == (7.5, 10)
    assert '"stray"' in scored["notices"][0]
    assert scored["provenance"]["test_set"]["sha256"] == test_set.sha256
    assert scored["provenance"]["versions"].keys() == {"avboard", "numpy", "rapidfuzz"}
    assert [row["metrics"]["wer"] for row in lab.get("/api/v1/submissions/").json()["results"]] == [7.5]
    assert "7.50" in lab.get("/submissions/").text


@pytest.mark.parametrize(
    ("content", "fields", "code"),
    [
        (hypotheses(count=9), {}, "missing_ids"),
        (as_tsv(hypotheses()) * 2, {}, "repeated_ids"),
        (b"", {}, "empty_file"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\r", {}, "unreadable"),
        (b" " * (2**20 + 1), {}, "too_large"),
        (b" " * 2**22, {}, "too_large"),
        (hypotheses(), {"name": "x" * 101}, "name_too_long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_is_the_same_in_form_and_api_and_leaves_nothing(scene, settings, content, fields, code):
    settings.LIMITS = Limits(transcript_mb=1)
    scene.apply(rounds=OPEN_ROUND + "submissions_per_day = 1")
    lab = Entrant("lab")
    api, form = lab.send(content, **fields), lab.send(content, FORM, **fields)
    assert (api.status_code, form.status_code, api.json()["code"]) == (400, 400, code)
    assert f">{api.json()['detail']}<" in html.unescape(form.text)
    assert (Submission.objects.count(), Team.objects.count(), scene.uploads()) == (0, 0, [])
    assert lab.send(hypotheses()).status_code == 201


@pytest.mark.parametrize("declarations", ["{", "[1]", '{"steps": 1}', '{"trained_on_lrs2": "maybe"}'])
def test_bad_declarations(scene, declarations):
    scene.apply()
    reply = Entrant("lab").post(
        API + "submissions/", {"declarations": declarations, "file": SimpleUploadedFile("hyp.tsv", b"x")}
    )
    assert (reply.status_code, reply.json()["code"]) == (400, "bad_declaration")


def test_requests_without_a_file_a_token_or_a_track(scene):
    scene.apply()
    lab = Entrant("lab")
    assert lab.post(API + "submissions/", {"name": "x"}).json()["code"] == "no_file"
    assert lab.post(API + "submissions/", {}, "application/json").status_code in (400, 415)
    assert lab.send(hypotheses(), trained_on_lrs2="true").json()["code"] == "unknown_field"
    assert lab.post(API + "submissions").json()["code"] == "not_found"
    assert Client().post(API + "submissions/").status_code == 401
    assert Client().post(FORM).url.startswith("/accounts/login/")
    reply = lab.send(hypotheses(), "/api/v1/challenges/c/tracks/typo/submissions/")
    assert reply.json() == {"code": "not_found", "detail": 'There is no track "typo". This challenge has: t.'}


def test_the_form_checks_its_csrf_token(scene):
    scene.apply()
    lab = Entrant("lab")
    lab.handler.enforce_csrf_checks = True
    assert lab.send(hypotheses(), FORM).status_code == 403
    token = lab.get(FORM).cookies["csrftoken"].value
    assert lab.send(hypotheses(), FORM, csrfmiddlewaretoken=token).status_code == 302


def test_the_quota_is_per_team_and_track_and_renews_at_utc_midnight(scene):
    second_track = '[[tracks]]\nslug = "u"\nprotocol = "lrs2-id"\ntest_set = "set"'
    scene.apply(track=second_track, rounds=OPEN_ROUND + "submissions_per_day = 2")
    lab, mate = Entrant("lab"), Entrant("mate")
    assert lab.send(hypotheses()).status_code == 201
    team = Team.objects.get()
    team.memberships.create(user_id=mate.session["_auth_user_id"], challenge=team.challenge)
    assert mate.send(hypotheses()).status_code == 201

    refused = lab.send(hypotheses())
    assert (refused.status_code, refused.json()["code"], len(scene.uploads())) == (429, "over_quota", 2)
    assert 0 < int(refused["Retry-After"]) <= 24 * 3600
    assert mate.send(hypotheses(), FORM).status_code == 429
    assert Entrant("rival").send(hypotheses()).status_code == 201
    assert lab.send(hypotheses(), "/api/v1/challenges/c/tracks/u/submissions/").status_code == 201

    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    Submission.objects.update(created_at=midnight)
    assert lab.send(hypotheses()).status_code == 429
    Submission.objects.update(created_at=midnight - timedelta(microseconds=1))
    assert lab.send(hypotheses()).status_code == 201


def test_rounds_open_and_close_and_a_timely_upload_still_counts(scene):
    scene.apply(rounds='[[rounds]]\nslug = "dev"\nopens = 2999-01-01T08:00:00+08:00')
    lab = Entrant("lab")
    assert "opens, on 2999-01-01 00:00 UTC" in lab.send(hypotheses()).json()["detail"]
    Round.objects.update(opens=datetime.now(UTC))
    assert lab.send(hypotheses()).status_code == 201
    Round.objects.update(closes=datetime.now(UTC))
    assert lab.send(hypotheses()).json()["code"] == "no_open_round"
    assert "You cannot submit right now" in lab.get(FORM).text
    work()
    assert ranking() == [(1, "lab", 0)]


def test_adaptation_steps_through_the_form(scene):
    scene.apply(protocol="cdsd-tta")
    steps = {0: hypotheses(range(7)), 3: hypotheses([0, 5]), 10: hypotheses()}
    upload = zipped({f"steps_{count}.tsv": as_tsv(texts) for count, texts in steps.items()})
    lab = Entrant("lab")
    page = lab.send(upload, FORM, "steps.zip", steps="3", training="zero-shot").url
    work()
    scored = lab.submission(Submission.objects.get().id)
    assert scored["declarations"] == {"steps": 3, "training": "zero-shot"}
    # SAY → SING costs 3 edits of 16 characters. The speakers' reductions are 4 and 1 of those, so t = 5 / 3.
    assert ranking(metric="cer") == [(1, "lab", 100 * 6 / 160)]
    assert scored["metrics"]["adaptation_t"] == pytest.approx(5 / 3)
    assert "CER by adaptation step" in lab.get(page).text
    assert "Self-reported" in lab.get(TRACK).text
