import pytest
from django.test import Client

from tests.service.scene import (
    API,
    OPEN_ROUND,
    ORGANIZED,
    REFERENCE,
    TRACK,
    Entrant,
    hypotheses,
    ranking,
    utterances,
)


def everything_shown(client, id_):
    pages = ["/", "/challenges/c/", TRACK, "/submissions/", f"/submissions/{id_}/", TRACK + "?split=private"]
    replies = ["/api/v1/challenges/", API + "board/", "/api/v1/submissions/", f"/api/v1/submissions/{id_}/"]
    return "".join(client.get(path).text for path in pages + replies)


def test_the_private_split_is_the_organizers_until_the_reveal(scene, chair):
    scene.apply(utterances() + utterances("aaaaaaaa", "private"), top=ORGANIZED)
    lab = Entrant("lab")
    id_ = lab.enter(hypotheses([0]) | hypotheses(range(7), 8, "private"))["id"]
    lab.enter(hypotheses([0, 1]) | hypotheses([], 8, "private"))

    for outsider in (Client(), lab, Entrant("other-organizer", is_organizer=True)):
        assert "21.8" not in everything_shown(outsider, id_)
        assert REFERENCE not in everything_shown(outsider, id_)
        for query in ({"split": "private"}, {"split": "private", "speaker": "a"}):
            assert outsider.get(API + "board/", query).json()["code"] == "split_hidden"
            assert outsider.get(TRACK, query).status_code == 403
    assert ranking(chair, split="private") == [(1, "lab", 21.875)]
    assert "21.88" in chair.get(f"/submissions/{id_}/").text

    scene.apply(top=ORGANIZED, rounds=OPEN_ROUND + "revealed = true")
    assert ranking(split="private") == [(1, "lab", 21.875)]
    assert lab.submission(id_)["private_metrics"]["wer"] == 21.875


def test_a_submission_is_its_teams_and_the_organizers(scene, chair):
    scene.apply(top=ORGANIZED)
    id_ = Entrant("lab").enter(hypotheses())["id"]
    rival = Entrant("rival")
    rival.enter(hypotheses())
    for client, page, api in ((chair, 200, 200), (rival, 404, 404), (Client(), 302, 401)):
        assert client.get(f"/submissions/{id_}/").status_code == page
        assert client.get(f"/api/v1/submissions/{id_}/").status_code == api
    assert [row["team"] for row in rival.get("/api/v1/submissions/").json()["results"]] == ["rival"]


def test_a_small_group_and_what_would_solve_for_it_are_withheld(scene, chair):
    scene.apply(utterances("aaaaaabbbbbc"), top=ORGANIZED)
    lab = Entrant("lab")
    scored = lab.enter(hypotheses([11], count=12))
    assert list(scored["groups"]["speaker"]) == ["a"]
    assert "wer_speaker_mean" not in scored["metrics"]
    assert not any(figure in everything_shown(lab, scored["id"]) for figure in ("25.00", ":25.0", "8.33"))
    for speaker in "bc":
        assert lab.get(API + "board/", {"speaker": speaker}).json()["code"] == "group_withheld"
    assert "2 groups are not shown" in lab.get(TRACK).text
    assert ranking(chair, speaker="c") == [(1, "lab", 25)]

    scene.apply(track="min_group_size = 1")
    assert ranking(speaker="c") == [(1, "lab", 25)]
    assert ranking(metric="wer_speaker_mean") == [(1, "lab", pytest.approx(25 / 3))]
