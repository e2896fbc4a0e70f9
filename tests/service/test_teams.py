import pytest
from django.test import Client

from leaderboard.teams.models import Invitation, Team
from tests.service.scene import (
    API,
    DESK,
    OPEN_ROUND,
    ORGANIZED,
    TEAM,
    Entrant,
    close_round,
    hypotheses,
    ranking,
)

TERMS = "[[pages]]\nslug = 'Terms'\ntext = '%s'\n"
REGISTRATION = "/api/v1/challenges/c/registration/"
JOINED = "You have joined the team."


def join(host, guest):
    assert host.act(TEAM, "invite", username=guest.user.username.upper()).startswith("Invited.")
    return guest.act(TEAM, "accept", invitation=Invitation.objects.get(user=guest.user).id)


@pytest.fixture
def people(scene):
    scene.apply(rounds=OPEN_ROUND + "submissions_per_day = 2")
    return [Entrant(name) for name in ("ann", "bob", "cem")]


def test_members_share_entries_and_quota(people):
    ann, bob, cem = people
    assert (ann.act(TEAM, "rename", name=" Lip  lab "), join(ann, bob)) == ("The team is renamed.", JOINED)
    id_ = ann.enter(hypotheses([0]))["id"]
    assert (bob.submission(id_)["team"], cem.submission(id_)["code"]) == ("Lip lab", "not_found")
    assert [bob.send(hypotheses()).status_code, ann.send(hypotheses()).status_code] == [201, 429]
    assert "taken" in cem.act(TEAM, "rename", name="LIP LAB")


def test_only_its_guest_can_use_an_invitation(people):
    ann, bob, cem = people
    ann.act(TEAM, "invite", username="bob")
    id_ = Invitation.objects.get().id
    assert "no longer open" in cem.act(TEAM, "accept", invitation=id_)
    cem.act(TEAM, "drop", invitation=id_)
    assert Invitation.objects.exists()
    ann.act(TEAM, "drop", invitation=id_)
    assert "no longer open" in bob.act(TEAM, "accept", invitation=id_)


def test_no_one_leaves_a_team_that_has_submitted(people):
    ann, bob, cem = people
    join(ann, bob)
    assert (bob.act(TEAM, "leave"), join(ann, bob)) == ("You have left the team.", JOINED)
    ann.enter(hypotheses())
    assert "second quota" in bob.act(TEAM, "leave")
    assert "second quota" in join(cem, bob)


def test_a_merge_adds_up_what_was_spent(people):
    ann, bob, cem = people
    for entrant, wrong in ((ann, [0, 1]), (bob, [0]), (cem, [0, 1, 2])):
        entrant.enter(hypotheses(wrong))
    assert join(ann, bob) == JOINED
    assert (ranking(), bob.send(hypotheses()).status_code) == ([(1, "ann", 2.5), (2, "cem", 7.5)], 429)
    assert "more than one team's quota" in join(ann, cem)
    assert (len(ranking()), Team.objects.count()) == (2, 2)


def test_a_merge_leaves_a_closed_round_as_it_was(people):
    ann, bob, _ = people
    ann.enter(hypotheses([0, 1]))
    id_ = bob.enter(hypotheses([0]))["id"]
    close_round()
    assert join(ann, bob) == JOINED
    assert ranking() == [(1, "bob", 2.5), (2, "ann", 5)]
    assert ann.submission(id_)["status"] == bob.submission(id_)["status"] == "scored"


def test_a_team_has_a_largest_size(scene, people):
    scene.apply(top="max_team_size = 2")
    ann, bob, cem = people
    ann.act(TEAM, "invite", username="cem")
    join(ann, bob)
    assert "at most 2" in cem.act(TEAM, "accept", invitation=Invitation.objects.get().id)


def test_terms_are_accepted_and_again_when_they_change(scene):
    scene.apply(rounds=OPEN_ROUND + TERMS % "Be fair.")
    ann = Entrant("ann")
    for reply in (ann.send(hypotheses()), ann.get(API + "inputs/"), ann.send(hypotheses(), API + "check/")):
        assert (reply.status_code, reply.json()["code"]) == (403, "not_registered")
    assert ann.post(REGISTRATION, {}, "application/json").json()["code"] == "terms_not_accepted"
    read = ann.get(REGISTRATION).json()
    assert ann.post(REGISTRATION, read, "application/json").json()["state"] == "admitted"
    assert (read["terms"], ann.send(hypotheses()).status_code) == ("Be fair.", 201)
    scene.apply(rounds=OPEN_ROUND + TERMS % "Be very fair.")
    assert [
        ann.send(hypotheses()).status_code,
        ann.post(REGISTRATION, read, "application/json").status_code,
    ] == [403, 400]


def test_entrants_wait_for_approval(scene, chair):
    scene.apply(top=ORGANIZED + "approval = true")
    ann = Entrant("ann")
    ann.act(TEAM, "register", note="<b>Lip lab")
    assert ann.send(hypotheses()).json()["code"] == "awaiting_approval"
    assert "&lt;b&gt;Lip lab" in chair.get(DESK + "entrants/").text
    chair.act(DESK + "entrants/", "approve", user=ann.user.id)
    assert ann.send(hypotheses()).status_code == 201
    chair.act(DESK + "entrants/", "decline", user=ann.user.id)
    ann.act(TEAM, "register")
    assert (ann.send(hypotheses()).json()["code"], Client().get(TEAM).status_code) == ("declined", 302)


def test_a_round_that_reopens_counts_what_a_merged_team_had_spent(scene, people):
    ann, bob, _ = people
    for entrant in (ann, bob):
        entrant.enter(hypotheses())
    close_round()
    join(ann, bob)
    scene.apply(rounds=OPEN_ROUND + "submissions_per_day = 2")
    assert (ranking(), bob.send(hypotheses()).status_code) == ([(1, "ann", 0)], 429)
