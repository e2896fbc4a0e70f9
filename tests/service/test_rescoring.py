import pytest
from django.test import Client

from evaluator.messages import Refusal
from evaluator.protocols import PROTOCOLS
from leaderboard.challenges.models import Board
from leaderboard.submissions.models import Shard
from tests.service.scene import (
    API,
    DESK,
    OPEN_ROUND,
    ORGANIZED,
    TRACK,
    Entrant,
    hypotheses,
    ranking,
    step,
    utterances,
    work,
)
from tests.support.bundles import LISTENS, mixed_set, packed, spoken_set, write_bundle, write_extractor
from tests.support.data import read_manifest
from workers.leases import GAVE_UP, Lease
from workers.tasks import score_shard


def corrected(*rows):
    return [u | {"text": "secret words to sing"} if n in rows else u for n, u in enumerate(utterances())]


@pytest.fixture
def labs(scene, chair):
    scene.apply(top=ORGANIZED)
    ann, bob = Entrant("ann"), Entrant("bob")
    return ann, ann.enter(hypotheses([0, 1]))["id"], bob, bob.enter(hypotheses([5]))["id"]


def test_the_old_board_stays_until_the_new_one_is_whole_and_both_remain(scene, chair, labs):
    ann, anns, *_ = labs
    before = [(1, "bob", 2.5), (2, "ann", 5)]
    with pytest.raises(Refusal, match="ask for a re-score"):
        scene.apply(corrected(0, 1), ORGANIZED)
    scene.apply(top=ORGANIZED, rescore=True)
    cem = Entrant("cem")
    cems = cem.send(hypotheses([0])).json()["id"]
    for _ in range(2):
        step()
    assert (ranking(), ann.submission(anns)["metrics"]["wer"], cem.submission(cems)["metrics"]["wer"]) == (
        before,
        5,
        2.5,
    )
    assert "being scored again" in Client().get(TRACK).text
    assert Client().get(API + "board/", {"version": 2}).json()["code"] == "unknown_version"
    assert Client().get(f"/results/{cems}/").status_code == 404
    assert "waits for 1 entry" in chair.get(DESK).text

    work()
    assert ranking() == [(1, "ann", 0), (2, "cem", 2.5), (3, "bob", 7.5)]
    assert (ranking(version=1), ann.submission(anns)["metrics"]["wer"]) == (before, 0)
    assert "Before the re-score" in Client().get(f"/results/{anns}/").text
    scene.apply(top=ORGANIZED, rescore=True)
    assert Board.objects.count() == 2


def test_a_failure_holds_the_new_board_back_until_it_is_retried(scene, chair, labs):
    ann, anns, *_ = labs
    scene.apply(corrected(0, 1), ORGANIZED, rescore=True)
    Lease.claim(Shard.objects.get(state="queued", evaluation__submission=anns).id).abandon(
        "failed", "service", GAVE_UP
    )
    work()
    assert (ranking()[0][1], ann.submission(anns)["status"]) == ("bob", "scored")
    assert chair.act(f"/submissions/{anns}/", "retry") == "Saved."
    work()
    assert ranking()[0] == (1, "ann", 0)


def test_a_second_correction_takes_over_from_the_first_with_every_entry(scene, labs):
    scene.apply(corrected(0), ORGANIZED, rescore=True)
    Entrant("cem").send(hypotheses([5]))
    scene.apply(corrected(5)[1:], ORGANIZED, rescore=True)
    work()
    assert ranking() == [(1, "bob", 0), (1, "cem", 0), (3, "ann", pytest.approx(100 * 2 / 36))]


def test_new_utterances_are_not_a_correction(scene, labs):
    with pytest.raises(Refusal, match=r'are new.*\(1\): "public10"'):
        scene.apply(utterances("aaaaabbbbbb"), ORGANIZED, rescore=True)


def test_a_new_protocol_version_is_taken_up_at_the_desk(chair, labs, monkeypatch):
    ann, *_ = labs
    monkeypatch.setattr(PROTOCOLS["lrs2-id"], "version", 2)
    assert ann.send(hypotheses()).json()["code"] == "needs_rescore"
    assert chair.act(DESK, "rescore") == "The re-score has begun."
    work()
    assert (ann.enter(hypotheses())["provenance"]["protocol_version"], len(ranking())) == (2, 2)


def test_bundles_are_not_run_again_and_a_private_failure_holds_nothing_up(scene, chair):
    rows = read_manifest(spoken_set(scene.folder / "set", public=2, private=2, sample=1))
    scene.apply(top=ORGANIZED, track="inputs = ['audio']")
    for name, guard in (("ann", "True"), ("bob", "not 0.3 < audio[0] < 0.42")):
        Entrant(name).enter(
            packed(write_bundle(scene.folder / name, f"assert {guard}; {LISTENS}")).read_bytes()
        )
    runs = Shard.objects.filter(stage="run").count()
    scene.apply([rows[0] | {"text": "other"}, *rows[1:]], ORGANIZED, "inputs = ['audio']", rescore=True)
    work()
    assert (ranking(), ranking(chair, split="private")) == ([(1, "ann", 50), (1, "bob", 50)], [(1, "ann", 0)])
    assert Shard.objects.filter(stage="run").count() == runs


def test_audio_is_rescored_with_its_baseline_but_never_on_other_mixtures(scene):
    rows = read_manifest(mixed_set(scene.folder / "set", sample=1))
    options = {"protocol": "realssa-sim", "rounds": OPEN_ROUND + "metrics = ['sdri']", "rescore": True}
    scene.apply(**options)
    bundle = write_extractor(scene.folder / "b", "return np.convolve(mixture, np.ones(9) / 9, 'same')")
    Entrant("ann").enter(packed(bundle).read_bytes())
    with pytest.raises(Refusal, match="other inputs"):
        scene.apply([rows[0] | {"mixture": rows[1]["mixture"]}, *rows[1:]], **options)
    scene.apply(rows[1:], **options)
    work()
    board = Client().get(API + "board/").json()
    assert (board["version"], board["baseline"]["metrics"]["si_snri"]) == (2, 0)
    assert board["results"][0]["metrics"]["sdri"] > 5


def test_an_upgrade_loses_no_waiting_upload_and_forces_no_rescore(scene, chair, labs, monkeypatch):
    Entrant("cem").send(hypotheses())
    monkeypatch.setattr(PROTOCOLS["lrs2-id"], "version", 2)
    score_shard(Shard.objects.get(state="queued").id)
    scene.apply(top=ORGANIZED + "title = 'Renamed'")
    assert (Shard.objects.get(state="queued").attempt, Board.objects.get().protocol_version) == (0, 1)
    chair.act(DESK, "rescore")
    work()
    assert ranking()[0] == (1, "cem", 0)


def test_a_raised_group_size_holds_for_earlier_versions_too(scene, labs):
    scene.apply(corrected(0), ORGANIZED, rescore=True)
    work()
    assert ranking(version=1, speaker="a")
    scene.apply(top=ORGANIZED, track="min_group_size = 6")
    assert Client().get(API + "board/", {"version": 1, "speaker": "a"}).json()["code"] == "group_withheld"
