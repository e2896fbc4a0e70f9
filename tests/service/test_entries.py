import pytest
from django.test import Client

from leaderboard.challenges.models import Round
from leaderboard.submissions.models import Run, Shard
from leaderboard.teams.models import Team
from tests.service.scene import (
    API,
    DESK,
    OPEN_ROUND,
    ORGANIZED,
    TRACK,
    Entrant,
    close_round,
    hypotheses,
    ranking,
    step,
    utterances,
    work,
)
from tests.support.bundles import LISTENS, packed, spoken_set, write_bundle

BOTH_SPLITS = utterances() + utterances(split="private")


def wrong_on(public, private):
    return hypotheses(range(public)) | hypotheses(range(private), split="private")


@pytest.fixture
def lab(scene, chair):
    scene.apply(BOTH_SPLITS, ORGANIZED, rounds=OPEN_ROUND + "final_entries = 2")
    return Entrant("lab")


def test_the_best_chosen_entry_stands_on_the_private_split_and_else_the_best_public_one(lab, chair):
    ids = [lab.enter(wrong_on(*errors))["id"] for errors in ((1, 8), (2, 4), (3, 2), (4, 1))]
    assert ranking(chair, split="private") == [(1, "lab", 20)]
    assert [lab.change(id_, final=True).status_code for id_ in ids[1:]] == [200, 200, 400]
    assert (ranking(), ranking(chair, split="private")) == ([(1, "lab", 2.5)], [(1, "lab", 5)])
    assert ranking(chair, split="private", speaker="a") == [(1, "lab", 10)]
    close_round()
    refused = [
        lab.change(ids[2], final=False),
        lab.change(ids[2], visibility="private"),
        lab.post(f"/api/v1/submissions/{ids[2]}/withdraw/"),
    ]
    assert [reply.json()["code"] for reply in refused] == ["round_closed"] * 3
    assert lab.change(ids[2], description="Our paper's system").status_code == 200


def test_private_anonymous_and_withdrawn_entries(lab, chair):
    listed = lab.enter(wrong_on(3, 0), visibility="Anonymous", links="https://lab.example/paper")
    hidden = lab.enter(wrong_on(1, 0), visibility="private")
    assert (hidden["metrics"]["wer"], hidden["rank"], ranking()) == (2.5, None, [(1, "Anonymous", 7.5)])
    assert ranking(lab) == ranking(chair) == [(1, "lab", 7.5)]
    pages = [Client().get(f"/results/{entry['id']}/") for entry in (listed, hidden)]
    assert ([page.status_code for page in pages], "lab" in pages[0].text.replace("label", "")) == (
        [200, 404],
        False,
    )

    lab.change(hidden["id"], visibility="public")
    assert ranking() == [(1, "lab", 2.5)]
    assert lab.post(f"/api/v1/submissions/{hidden['id']}/withdraw/").json()["withdrawn"]
    assert (ranking(), Client().get(f"/results/{hidden['id']}/").status_code) == (
        [(1, "Anonymous", 7.5)],
        404,
    )


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"links": ["javascript:alert(1)"]}, "bad_link"),
        ({"links": [None]}, "invalid"),
        ({"visibility": "secret"}, "bad_declaration"),
        ({"description": "x" * 2001}, "text_too_long"),
        ({"status": "scored"}, "invalid"),
    ],
)
def test_a_faulty_description_changes_nothing(lab, fields, code):
    entry = lab.enter(wrong_on(1, 1))
    assert lab.change(entry["id"], name="new", **fields).json()["code"] == code
    assert lab.submission(entry["id"]) == entry


def test_a_waiting_entry_shows_its_place_and_can_be_cancelled_for_free(scene):
    scene.apply(rounds=OPEN_ROUND + "submissions_per_day = 1")
    first, second = Entrant("first"), Entrant("second")
    ids = [entrant.send(hypotheses()).json()["id"] for entrant in (first, second)]
    assert "Place 2 in the queue" in second.get(f"/submissions/{ids[1]}/").text
    assert second.post(f"/api/v1/submissions/{ids[0]}/cancel/").status_code == 404
    assert first.post(f"/api/v1/submissions/{ids[0]}/cancel/").json()["status"] == "cancelled"
    assert (second.submission(ids[1])["queue_place"], len(scene.uploads())) == (1, 1)
    work()
    assert (ranking(), first.send(hypotheses()).status_code) == ([(1, "second", 0)], 201)
    assert second.post(f"/api/v1/submissions/{ids[1]}/cancel/").json()["code"] == "not_pending"


def test_a_blind_round_shows_nothing_until_it_is_revealed(scene, chair):
    scene.apply(BOTH_SPLITS, ORGANIZED, rounds=OPEN_ROUND + "blind = true")
    lab = Entrant("lab")
    entry = lab.enter(wrong_on(3, 7))
    assert (entry["status"], entry["metrics"], entry["rank"], entry["groups"]) == ("scored", {}, None, {})
    for path in (
        "/",
        "/challenges/c/",
        TRACK,
        "/submissions/",
        f"/submissions/{entry['id']}/",
        "/api/v1/submissions/",
    ):
        assert "7.5" not in lab.get(path).text
    assert (lab.get(API + "board/").status_code, lab.get(f"/results/{entry['id']}/").status_code) == (
        403,
        404,
    )
    assert chair.act(DESK, "reveal", round=Round.objects.get().id).endswith("are revealed.")
    assert (ranking(), ranking(split="private")) == ([(1, "lab", 7.5)], [(1, "lab", 17.5)])


def test_the_rounds_quota_and_a_grant(scene, chair):
    scene.apply(top=ORGANIZED, rounds=OPEN_ROUND + "submissions_per_round = 1")
    lab = Entrant("lab")
    lab.enter(hypotheses())
    refused = lab.send(hypotheses())
    assert (refused.status_code, "1 in all" in refused.json()["detail"], "Retry-After" in refused) == (
        429,
        True,
        False,
    )
    team, board = Team.objects.get(), Round.objects.get().boards.get()
    chair.act(f"{DESK}teams/{team.id}/", "grant", board=board.id, submissions=2)
    assert lab.send(b"no ids").status_code == 400
    assert [lab.send(hypotheses()).status_code for _ in range(3)] == [201, 201, 429]


def test_compute_time_is_a_quota(scene, chair):
    spoken_set(scene.folder / "set", public=1, sample=1)
    scene.apply(top=ORGANIZED, track="inputs = ['audio']", rounds=OPEN_ROUND + "compute_minutes = 1")
    lab, bundle = Entrant("lab"), packed(write_bundle(scene.folder / "b", LISTENS)).read_bytes()
    assert lab.send(bundle).status_code == 201
    assert "one bundle at a time" in lab.send(bundle).json()["detail"]
    work()
    assert 0 < Run.objects.get(evaluation__split="public").seconds < 60
    assert "compute time" in lab.send(bundle).json()["detail"]
    assert lab.send(bundle, trial="true").status_code == 201
    chair.act(
        f"{DESK}teams/{Team.objects.get().id}/",
        "grant",
        board=Round.objects.get().boards.get().id,
        compute_minutes=5,
    )
    assert lab.send(bundle).status_code == 201


def test_cancelling_a_bundle_that_has_had_hidden_input_is_not_free(scene):
    spoken_set(scene.folder / "set", public=1, sample=1)
    scene.apply(track="inputs = ['audio']", rounds=OPEN_ROUND + "submissions_per_day = 1")
    lab, bundle = Entrant("lab"), packed(write_bundle(scene.folder / "b", LISTENS)).read_bytes()
    id_ = lab.send(bundle).json()["id"]
    step()
    Shard.objects.filter(evaluation__split="public").update(state="running", attempt=1)
    assert "stays spent" in lab.post(f"/api/v1/submissions/{id_}/cancel/").json()["message"]
    assert lab.send(bundle).status_code == 429
