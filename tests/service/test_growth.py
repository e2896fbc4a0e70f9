"""Work that must not grow with the entries, or be done twice. `./run bench growth` has the times."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from leaderboard import broker
from leaderboard.analysis import keeping
from leaderboard.boards import ordering
from leaderboard.boards.models import Aggregate
from leaderboard.challenges.models import Track
from leaderboard.submissions import scheduling
from leaderboard.submissions.models import Shard
from tests.service.scene import API, OPEN_ROUND, Entrant, hypotheses, utterances, work

MANY = OPEN_ROUND + "submissions_per_day = 100"


def rescore(scene, correction):
    first, *others = utterances()
    scene.apply([first | {"text": correction}, *others], rounds=MANY, rescore=True)


def test_a_rescore_begins_in_the_same_queries_and_messages_however_many_entries(scene, monkeypatch):
    def cost_with(more):
        for _ in range(more):
            lab.send(hypotheses())
        announced.clear()
        with CaptureQueriesContext(connection) as captured:
            rescore(scene, f"corrected {more}")
        return len(captured), len(announced)

    scene.apply(rounds=MANY)
    lab, announced = Entrant("lab"), []
    monkeypatch.setattr(scheduling, "MOST_ANNOUNCED_PER_QUEUE", 2)
    monkeypatch.setattr(broker, "announce", lambda *message: not announced.append(message))
    assert cost_with(2) == cost_with(8)
    assert (len(announced), Shard.objects.due().count()) == (2, 10)


@pytest.mark.parametrize("at_once", [2, 100])
def test_teams_take_turns_in_a_rescore(scene, monkeypatch, at_once):
    monkeypatch.setattr(scheduling, "QUEUED_AT_ONCE", at_once)
    scene.apply(rounds=MANY)
    ann, bob = Entrant("ann"), Entrant("bob")
    for team in (ann, ann, ann, bob, bob):
        team.send(hypotheses())
    rescore(scene, "corrected")
    order = Shard.objects.due().values_list("evaluation__submission__team__name", flat=True)
    assert list(order) == ["ann", "bob", "ann", "bob", "ann"]


def test_a_pool_is_placed_again_only_when_other_entries_stand(scene, monkeypatch):
    scene.apply()
    lab, placed = Entrant("lab"), []
    id_ = lab.enter(hypotheses())["id"]
    monkeypatch.setattr(ordering, "place_pool", placed.append)
    for change, times in (
        ({"name": "New"}, 0),
        ({"visibility": "private"}, 1),
        ({"visibility": "public"}, 2),
    ):
        assert (lab.change(id_, **change).status_code, len(placed)) == (200, times)


def test_an_analysis_reads_its_upload_once_and_is_kept_from_whoever_may_not_see_it(scene, monkeypatch):
    scene.apply(track="references_visible = true")
    lab, opened, open_stored = Entrant("lab"), [], keeping.open_stored
    monkeypatch.setattr(keeping, "open_stored", lambda *given: opened.append(given) or open_stored(*given))
    path = f"/submissions/{lab.enter(hypotheses([3]))['id']}/analysis/"
    assert (["say → sing" in lab.get(path).text for _ in range(2)], len(opened)) == ([True, True], 1)
    assert Entrant("rival").get(path).status_code == 404

    first, *others = utterances()
    corrected = [first | {"text": "secret words to shout"}, *others]
    scene.apply(corrected, track="references_visible = true", rescore=True)
    work()
    assert "shout → say" in lab.get(path).text
    Track.objects.update(references_visible=False)
    assert lab.get(path).status_code == 404


def test_another_group_size_adds_no_scores_up_again(scene):
    scene.apply()
    lab = Entrant("lab")
    lab.enter(hypotheses())
    before = list(Aggregate.objects.values_list("id"))
    for size, status in ((6, 403), (5, 200)):
        scene.apply(track=f"min_group_size = {size}")
        assert lab.get(API + "board/", {"speaker": "a"}).status_code == status
    assert list(Aggregate.objects.values_list("id")) == before


def test_new_groups_give_no_page_to_an_entry_that_never_stood_openly(scene):
    scene.apply(rounds=OPEN_ROUND + "blind = true")
    lab = Entrant("lab")
    ids = [lab.enter(hypotheses(wrong))["id"] for wrong in ([0, 1], [0])]
    scene.apply(track="groups = []", rounds=OPEN_ROUND + "blind = true\nrevealed = true")
    assert [Client().get(f"/results/{id_}/").status_code for id_ in ids] == [404, 200]
