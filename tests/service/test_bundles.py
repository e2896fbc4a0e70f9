import pytest
import soundfile
from django.test import Client

from evaluator.messages import Refusal, message
from leaderboard.submissions.models import Run, Shard, Submission, Worker
from tests.service.scene import API, OPEN_ROUND, TRACK, Entrant, fail_for_good, ranking, step, work
from tests.support.bundles import (
    LISTENS,
    WATCHES,
    mixed_set,
    packed,
    spoken_set,
    write_bundle,
    write_extractor,
)
from workers import presence, tasks
from workers.tasks import score_shard

AUDIO = 'inputs = ["audio"]\nmin_group_size = 1\n'
ORGANIZED = 'organizers = ["olga"]'
DIGIT = "round(float(audio[0]) * 20) - 1"


@pytest.fixture
def olga(scene):
    spoken_set(scene.folder / "set", public=6, private=2, sample=1)
    organizer = Entrant("olga", is_organizer=True)
    scene.apply(top=ORGANIZED, track=AUDIO)
    return organizer


def bundle(scene, body=LISTENS, **options):
    return packed(write_bundle(scene.folder / "bundle", body, **options)).read_bytes()


def page_of(client, submission):
    return client.get(f"/submissions/{submission['id']}/").text


def test_a_bundle_is_run_scored_and_marked(scene, olga):
    ann = Entrant("ann")
    entry = ann.enter(bundle(scene, f"print('heard', {DIGIT}); {LISTENS}"), file_name="model.zip")
    assert (entry["status"], entry["kind"], entry["metrics"]["wer"], entry["rank"]) == (
        "scored",
        "bundle",
        0,
        1,
    )
    assert (entry["private_metrics"], entry["pending"]) == (None, [])
    assert ranking(olga, split="private") == [(1, "ann", 0)]
    [row] = Client().get(API + "board/").json()["results"]
    assert (row["kind"], row["profile"]) == ("bundle", entry["profile"])
    board = Client().get(TRACK).text
    assert "Run by the service" in board
    assert entry["profile"]["hardware"]["cpu"] in board

    for seen in (entry["log"], page_of(ann, entry)):
        assert ["heard 8" in seen, "heard 5" in seen, "heard 6" in seen] == [True, False, False]
    assert all(f"heard {digit}" in olga.submission(entry["id"])["log"] for digit in (5, 6, 8))


def test_a_failure_on_the_sample_is_free_and_explained(scene, olga):
    entry = Entrant("ann").enter(bundle(scene, "raise ValueError('<b>no lips')"))
    assert (entry["status"], entry["fault"]) == ("failed", "submission")
    assert entry["message"] == 'On "sample0": The bundle raised ValueError: <b>no lips'
    assert 'File "/bundle/model.py"' in entry["log"]
    assert "<b>no lips" not in page_of(olga, entry)
    assert not Submission.objects.get().spends_quota
    assert not scene.uploads()


def test_failures_on_hidden_data_all_look_alike_and_spend_quota(scene, olga):
    ann = Entrant("ann")
    endings = (f"raise ValueError('secret %d' % ({DIGIT}))", "os._exit(7)", "return None")
    entries = [
        ann.enter(bundle(scene, f"if {DIGIT} in range(2, 6): {ending}\nreturn ''")) for ending in endings
    ]
    own = ("id", "url", "created_at", "provenance", "profile", "figures")
    shown = [{key: value for key, value in entry.items() if key not in own} for entry in entries]
    assert shown[0] == shown[1] == shown[2]
    assert (entries[0]["status"], "Only the organizers" in entries[0]["message"]) == ("failed", True)
    assert "secret" not in page_of(ann, entries[0])
    assert "ValueError: secret" in olga.submission(entries[0]["id"])["log"]
    assert Submission.objects.filter(spends_quota=True).count() == 3


def test_a_hidden_run_shows_no_progress(scene, olga):
    ann = Entrant("ann")
    id_ = ann.send(bundle(scene)).json()["id"]
    step()
    Shard.objects.filter(state="queued").update(state="running", rows_done=4)
    assert ann.submission(id_)["progress"] == {
        "label": "Running on hidden data",
        "done": 0,
        "total": 6,
        "seconds_left": None,
    }


def test_a_private_failure_is_hidden_until_the_reveal(scene, olga):
    ann = Entrant("ann")
    entry = ann.enter(bundle(scene, f"assert {DIGIT} != 7; {LISTENS}"))
    assert (entry["status"], entry["message"], entry["notices"], entry["rank"]) == ("scored", "", [], 1)
    scene.apply(top=ORGANIZED, track=AUDIO, rounds=OPEN_ROUND + "revealed = true")
    [notice] = ann.submission(entry["id"])["notices"]
    assert notice.startswith("On the private split: The bundle passed")
    assert (ranking(split="private"), ranking()) == ([], [(1, "ann", 0)])


def test_the_next_best_entry_stands_where_the_best_failed(scene, olga):
    ann = Entrant("ann")
    ann.enter(bundle(scene, "return 'six'"))
    ann.enter(bundle(scene, f"assert {DIGIT} != 7; {LISTENS}"))
    assert (ranking(), ranking(olga, split="private")) == ([(1, "ann", 0)], [(1, "ann", 50)])


def test_a_damaged_hidden_file_costs_no_quota_and_can_be_repaired(scene, olga):
    whole = (path := scene.folder / "set/private1.wav").read_bytes()
    path.write_bytes(b"damaged")
    scene.apply(top=ORGANIZED, track=AUDIO)
    ann = Entrant("ann")
    id_ = ann.send(bundle(scene)).json()["id"]
    fail_for_good()
    assert (ann.submission(id_)["fault"], Submission.objects.get().spends_quota) == ("service", False)
    assert ["private1.wav" in page_of(each, {"id": id_}) for each in (olga, ann)] == [True, False]
    path.write_bytes(whole)
    scene.apply(top=ORGANIZED, track=AUDIO)
    olga.act(f"/submissions/{id_}/", "retry")
    work()
    assert ranking() == [(1, "ann", 0)]


def test_a_trial_can_be_submitted_again_in_a_later_round(scene, olga):
    ann = Entrant("ann")
    path = f"/api/v1/submissions/{ann.enter(bundle(scene), trial='true')['id']}/submit/"
    ann.post(path)
    rounds = (
        OPEN_ROUND + "closes = 2021-01-01T00:00:00Z\n[[rounds]]\nslug = 'final'\nopens = 2021-01-01T00:00:00Z"
    )
    scene.apply(top=ORGANIZED, track=AUDIO, rounds=rounds)
    assert ann.submission(ann.post(path).json()["id"])["round"] == "final"


def test_bundles_need_whole_inputs_at_their_rate(scene):
    (spoken_set(scene.folder / "set", sample=1) / "public3.npy").unlink()
    with pytest.raises(Refusal, match=r'"public3.npy".*Or take no bundles'):
        scene.apply()
    for path in mixed_set(scene.folder / "set", sample=1).glob("*-?.wav"):
        soundfile.write(path, soundfile.read(path)[0], 48_000)
    with pytest.raises(Refusal, match="mixtures at 48,000 Hz"):
        scene.apply(protocol="realssa-sim")


def test_trials_are_free_limited_and_can_be_submitted(scene, olga):
    scene.apply(
        top=ORGANIZED,
        track=AUDIO + "bundles.trials_per_day = 4",
        rounds=OPEN_ROUND + "submissions_per_day = 1",
    )
    ann = Entrant("ann")
    trials = [ann.enter(bundle(scene), trial="true", name=f"try {number}") for number in range(4)]
    assert [(t["status"], t["is_trial"], t["metrics"]["reference_length"]) for t in trials] == [
        ("scored", True, 1)
    ] * 4
    assert (ranking(), ann.send(bundle(scene), trial="true").status_code) == ([], 429)
    assert "Submit this bundle" in page_of(ann, trials[3])

    first, last = (f"/api/v1/submissions/{trial['id']}/submit/" for trial in (trials[0], trials[3]))
    assert ann.post(first).json()["code"] == "trial_expired"
    assert [Entrant("bob").post(last).status_code, olga.post(last).status_code] == [404, 404]
    replies = [ann.post(last), ann.post(last)]
    assert ([reply.status_code for reply in replies], replies[0].json()["id"]) == (
        [201, 200],
        replies[1].json()["id"],
    )
    work()
    assert ranking() == [(1, "ann", 0)]
    assert ann.post(f"/api/v1/submissions/{trials[2]['id']}/submit/").status_code == 429
    assert Run.objects.exclude(outputs="").count() == len(list(scene.folder.glob("files/outputs/*"))) == 2


def test_free_failures_are_limited_too(scene, olga):
    scene.apply(top=ORGANIZED, track=AUDIO + "bundles.trials_per_day = 1")
    ann = Entrant("ann")
    assert ann.enter(bundle(scene, settings="no toml"))["status"] == "rejected"
    assert ann.send(bundle(scene)).status_code == 429


def test_bare_weights_need_an_architecture(scene, olga):
    for name in ("small", "large"):
        write_bundle(
            scene.folder / name, f"return open('{name}.bin').read()", settings=f"weights = '{name}.bin'"
        )
    ann = Entrant("ann")
    assert "lists no architecture" in ann.send(b"two", file_name="best.pth").json()["detail"]
    scene.apply(top=ORGANIZED, track=AUDIO + 'bundles.architectures = { small = "small", large = "large" }')
    assert "Choose the architecture" in ann.send(b"two", file_name="best.pth").json()["detail"]
    entry = ann.enter(b"two", file_name="best.pth", architecture="large")
    assert (entry["kind"], entry["metrics"]["substitutions"]) == ("weights", 5)


def test_missing_video_conditions_are_scored_after_the_entry_ranks(scene, olga):
    scene.apply(top=ORGANIZED, track="bundles.missing_video = true")
    ann = Entrant("ann")
    entry = ann.enter(bundle(scene, f"assert video.any(); {WATCHES}", method="transcribe(self, video)"))
    wers = {row["condition"]: row["metrics"].get("wer") for row in entry["missing_video"]}
    assert wers == {f"{kind}_{share}": 100 for kind in ("random", "run") for share in (25, 50, 75)} | {
        "all": None
    }
    assert (entry["status"], entry["pending"], ranking()) == ("scored", [], [(1, "ann", 0)])
    assert "This run gave no score" in page_of(ann, entry)


def test_a_streaming_track_admits_only_bundles_within_its_budget(scene):
    mixed_set(scene.folder / "set", private=2, sample=1)
    rounds = OPEN_ROUND + 'metrics = ["sdri"]'
    scene.apply(protocol="realssa-sim", track="bundles.lookahead_ms = 1", rounds=rounds)
    ann = Entrant("ann")

    def enter(body):
        return ann.enter(packed(write_extractor(scene.folder / "b", body)).read_bytes())

    assert ann.send(packed(scene.folder / "set").read_bytes()).json()["code"] == "not_a_bundle"
    within = enter("return np.convolve(mixture, np.ones(9) / 9, 'same')")
    assert (within["metrics"]["si_snri"] > 9, "sdri" in within["metrics"]) == (True, True)
    assert "the budget is 1 ms" in enter("return mixture / mixture.std()")["message"]
    assert (
        "hidden data" in enter("return mixture / (mixture.std() if len(mixture) == 16_000 else 1)")["message"]
    )
    with pytest.raises(Refusal, match="look-ahead budget there cannot change"):
        scene.apply(protocol="realssa-sim", track="bundles.lookahead_ms = 0", rounds=rounds)


def test_a_worker_that_cannot_confine_runs_nothing(scene, olga, monkeypatch):
    ann = Entrant("ann")
    waiting = ann.send(bundle(scene)).json()["id"]
    for module in (presence, tasks):
        monkeypatch.setattr(module, "sandbox_fault", lambda: message("no_sandbox", "Install bubblewrap."))
    presence.report("gpu")
    score_shard(Shard.objects.get().id)
    assert Shard.objects.get().attempt == 0
    assert "Install bubblewrap." in ann.submission(waiting)["notices"][0]
    assert ann.send(bundle(scene)).json()["code"] == "no_sandbox"
    assert "Install bubblewrap." in ann.get(TRACK + "submit/").text

    monkeypatch.undo()
    presence.report("gpu")
    work()
    assert (ann.submission(waiting)["status"], Worker.objects.count()) == ("scored", 1)


def test_a_track_without_a_sample_split_takes_no_bundles(scene):
    spoken_set(scene.folder / "set")
    with pytest.raises(Refusal, match=r"tracks\.t: A track that takes bundles needs a sample split"):
        scene.apply(track='accepts = ["bundles"]')
    scene.apply()
    assert Entrant("ann").send(bundle(scene)).json()["code"] == "no_bundles"
