"""SyncNet as a track's judge."""

import pytest
import torch
from django.test import Client

from evaluator.messages import Refusal
from evaluator.scoring import score
from tests.service.scene import API, OPEN_ROUND, TRACK, Entrant
from tests.support.data import read_manifest, write_manifest
from tests.support.formats import zipped
from tests.support.sync import noise_set, random_weights

KEYS = ["sync_confidence", "sync_distance"]


@pytest.fixture
def test_set(scene):
    rows = read_manifest(folder := noise_set(scene.folder / "set", (30, 25)))
    for row in rows:
        (folder / f"target-{row['id']}.wav").write_bytes((folder / row["mixture"]).read_bytes())
    return write_manifest(folder, [row | {"target": f"target-{row['id']}.wav"} for row in rows])


def apply(scene, track="judges.syncnet = 'weights.pt'"):
    scene.apply(protocol="realssa-sim", track=track, rounds=f"{OPEN_ROUND}metrics = {KEYS}")


def test_the_board_shows_what_avboard_score_gives_and_names_the_judge(scene, test_set):
    judges = {"syncnet": str(random_weights(scene.folder / "weights.pt"))}
    apply(scene)
    Entrant("lab").enter(zipped({path.name: path.read_bytes() for path in test_set.glob("u*.wav")}))
    local = score("realssa-sim", test_set, test_set, metrics=KEYS, judges=judges)
    board, judge = Client().get(API + "board/").json(), local.plan.identities["syncnet"]
    assert board["results"][0]["metrics"].items() >= local.metrics.items()
    assert [(c["key"], c["judge"]) for c in board["columns"] if c["judge"]] == [("sync_confidence", judge)]
    assert judge in Client().get(TRACK).text

    random_weights(scene.folder / "weights.pt", seed=1)
    with pytest.raises(Refusal, match="ask for a re-score"):
        apply(scene)


def test_weights_that_do_not_fit_keep_the_track_from_opening(scene, test_set):
    torch.save({"other": torch.zeros(1)}, scene.folder / "weights.pt")
    with pytest.raises(Refusal, match="fit no shape of SyncNet"):
        apply(scene)


def test_without_weights_an_entry_is_scored_and_told_why(scene, test_set):
    apply(scene, track="")
    entry = Entrant("lab").enter(zipped({path.name: path.read_bytes() for path in test_set.glob("u*.wav")}))
    assert entry["status"] == "scored"
    assert "syncnet_v2.model" in entry["unavailable"]["sync_confidence"]
