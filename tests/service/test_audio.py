"""Audio through the service: stages, shards, baselines and pools."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from django.conf import settings
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from evaluator.judges.store import location
from evaluator.messages import Refusal
from evaluator.protocols import get_protocol
from evaluator.scoring import score
from leaderboard.challenges.apply import apply_as
from leaderboard.challenges.models import Definition
from leaderboard.files.scratch import clear_scratch
from leaderboard.submissions.models import Shard, Submission
from tests.service.scene import API, OPEN_ROUND, TRACK, Entrant, fail_for_good, ranking, work
from tests.support.audio import output_files, write_audio_set, write_files
from tests.support.formats import tarred, zipped
from tests.support.judges import small_judges
from tests.support.mixtures import RATE, Clip, clips
from workers.leases import Lease
from workers.reaper import sweep
from workers.tasks import work_on, work_on_next

ONE_A_DAY = "submissions_per_day = 1\n"


@pytest.fixture
def made(scene, monkeypatch):
    """Eight clips of a second, in shards of three seconds."""
    protocol = get_protocol("realssa-sim")
    monkeypatch.setattr(
        protocol, "stages", [replace(stage, seconds_per_shard=3) for stage in protocol.stages]
    )
    made = list(clips(8, (1, 1), seed=1))
    scenarios, near = ["outdoor"] * 4 + ["small_meeting"] * 4, [1, 1, 2, 2] * 2
    write_audio_set(
        scene.folder / "set", made, scenario=scenarios, near_speakers=near, overlap=np.linspace(0, 1, 8)
    )
    return made


def open_track(scene, metrics=("si_snri",), round_=""):
    rounds = f"{OPEN_ROUND}metrics = {list(metrics)}\n{round_}"
    scene.apply(protocol="realssa-sim", track="min_group_size = 2", rounds=rounds)
    work()


def outputs(made, share=0.5):
    """That share of what is not the target is left in."""
    return output_files([clip.target + share * (clip.mixture - clip.target) for clip in made])


def step():
    """One worker takes one shard. Gives its stage."""
    before = set(Shard.objects.filter(state="queued"))
    work_on_next(next(iter(before)).queue)
    [taken] = before - set(Shard.objects.filter(state="queued"))
    return taken.stage


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_shards_add_up_to_what_avboard_score_gives_in_every_view(scene, made, pack):
    keys = ["si_snri", "sdri", "stoi"]
    open_track(scene, keys)
    scored = Entrant("lab").enter(pack(outputs(made)))
    local = score(
        "realssa-sim", scene.folder / "set", write_files(scene.folder / "out", outputs(made)), metrics=keys
    )
    assert (scored["metrics"], scored["pending"], scored["progress"]) == (local.metrics, [], None)
    assert Shard.objects.filter(evaluation__submission=scored["id"], stage="stoi").count() == 3
    assert list(scored["groups"]) == ["scenario", "near_speakers", "scenario,near_speakers", "overlap"]
    assert all(scored["groups"][name] == local.groups[name] for name in scored["groups"])
    both = local.groups["scenario,near_speakers"]["outdoor,2"]["si_snri"]
    assert ranking(metric="si_snri", scenario="outdoor", near_speakers=2) == [(1, "lab", both)]
    clear_scratch()
    assert list(settings.DATA_DIR.glob("scratch/*")) == []


def test_higher_is_better_and_the_mixture_is_an_unranked_row_between_the_entries(scene, made):
    open_track(scene)
    for name, files in (
        ("silent", output_files([np.zeros(RATE)] * 8)),
        ("fair", outputs(made)),
        ("good", outputs(made, 0.1)),
    ):
        Entrant(name).enter(zipped(files), name=f"{name} system")
    assert [row[:2] for row in ranking(metric="si_snri")] == [(1, "good"), (2, "fair"), (3, "silent")]
    board = Client().get(API + "board/").json()
    assert (board["count"], board["baseline"]) == (
        3,
        {
            "id": Submission.objects.get(team=None).id,
            "name": "Unprocessed mixture",
            "metrics": {"si_snri": 0},
        },
    )
    page = Client().get(TRACK).text
    assert page.index("fair system") < page.index("Unprocessed mixture") < page.index("silent system")
    assert (
        Entrant("teamless").get(f"/api/v1/submissions/{Submission.objects.get(team=None).id}/").status_code
        == 404
    )


def test_the_ranked_metric_comes_first_for_everyone_and_the_rest_fill_in(scene, made):
    open_track(scene, ["si_snri", "stoi"])
    lab = Entrant("lab")
    id_ = lab.send(zipped(outputs(made))).json()["id"]
    assert (lab.submission(id_)["pending"], step(), step()) == (["si_snri", "stoi"], "check", "separation")
    partway = lab.submission(id_)
    assert (partway["status"], partway["metrics"], ranking()) == ("running", {}, [])
    assert partway["progress"].items() >= {"label": "SI-SNR", "done": 2, "total": 8}.items()
    assert partway["progress"]["seconds_left"] >= 0
    assert "2 of 8 utterances" in lab.get(f"/submissions/{id_}/").text

    step(), step()
    ranked = lab.submission(id_)
    assert (ranked["status"], list(ranked["metrics"]), ranked["pending"]) == ("scored", ["si_snri"], ["stoi"])
    assert "hx-get" in lab.get(f"/submissions/{id_}/").text

    Entrant("later").send(zipped(outputs(made)))
    assert [step() for _ in range(5)] == ["check", "separation", "separation", "separation", "stoi"]
    work()
    assert (list(lab.submission(id_)["metrics"]), lab.submission(id_)["pending"]) == (["si_snri", "stoi"], [])
    assert "hx-get" not in lab.get(f"/submissions/{id_}/").text


def test_after_a_crash_only_the_lost_shard_is_done_again(scene, made):
    open_track(scene)
    lab = Entrant("lab")
    id_ = lab.send(zipped(outputs(made))).json()["id"]
    step(), step()
    dead = Lease.claim(Shard.objects.filter(state="queued")[0].id)
    work()
    assert lab.submission(id_)["status"] == "running"
    dead.expire("")
    sweep()
    work()
    work_on(dead)
    assert lab.submission(id_)["status"] == "scored"
    assert [shard.attempt for shard in Shard.objects.filter(evaluation__submission=id_)] == [1, 1, 2, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"u7.wav": None}, 'lacks 1 of the 8 utterances: "u7"'), ({"u4.wav": np.full(RATE, np.nan)}, "NaN")],
)
def test_a_worker_rejects_faulty_audio_and_returns_the_quota(scene, made, change, cause):
    open_track(scene, round_=ONE_A_DAY)
    [(name, samples)], files, lab = change.items(), outputs(made), Entrant("lab")
    del files[name]
    files |= {} if samples is None else {name: output_files([samples])["u0.wav"]}
    rejected = lab.enter(zipped(files))
    assert (rejected["status"], rejected["metrics"], rejected["pending"]) == ("rejected", {}, [])
    assert cause in rejected["message"]
    assert scene.uploads() == []
    assert not Shard.objects.filter(state__in=["queued", "running"])
    assert lab.enter(zipped(outputs(made)))["status"] == "scored"


def test_a_later_stage_that_keeps_failing_costs_only_its_own_metrics(scene, made):
    open_track(scene, ["si_snri", "stoi"])
    lab = Entrant("lab")
    id_ = lab.send(zipped(outputs(made))).json()["id"]
    assert [step() for _ in range(4)][-1] == "separation"
    reference = next(scene.folder.glob("files/test-sets/*/media/target-7.wav"))
    moved = reference.rename(scene.folder / "away")
    fail_for_good()
    scored = lab.submission(id_)
    assert (scored["status"], list(scored["metrics"]), scored["pending"]) == ("scored", ["si_snri"], [])
    assert "did not finish on our side" in scored["unavailable"]["stoi"]

    moved.rename(reference)
    open_track(scene, ["si_snri", "stoi"])
    assert list(lab.submission(id_)["metrics"]) == ["si_snri", "stoi"]


def test_a_broken_judge_is_our_fault_and_an_unknown_language_stops_the_track_from_opening(scene, made):
    judge = shutil.copytree(location("asr", small_judges()["asr"]), scene.folder / "judge")
    write_audio_set(scene.folder / "set", made[:1], text=["a"], language=["Klingon"])
    with pytest.raises(Refusal, match='does not know the language "klingon"'):
        scene.apply(protocol="realssa-real", track="judges.asr = 'judge'")

    write_audio_set(scene.folder / "set", made[:1], text=["a"])
    scene.apply(protocol="realssa-real", track="judges.asr = 'judge'")
    (judge / "tokenizer.json").write_text("{")
    lab = Entrant("lab")
    id_ = lab.send(zipped(outputs(made[:1]))).json()["id"]
    fail_for_good()
    assert (lab.submission(id_)["status"], lab.submission(id_)["fault"]) == ("failed", "service")


def test_a_round_keeps_slow_judges_for_best_entries_and_can_add_metrics_later(scene, made):
    open_track(scene, ["dnsmos_ovrl"], 'slow_judges = "best"')
    lab = Entrant("lab")
    best, worse = (lab.enter(zipped(outputs(made, share))) for share in (0.1, 0.5))
    assert (list(best["metrics"]), list(worse["metrics"])) == (["si_snri", "dnsmos_ovrl"], ["si_snri"])
    assert "best entry" in worse["unavailable"]["dnsmos_ovrl"]
    open_track(scene, ["dnsmos_ovrl", "sdri"])
    assert list(lab.submission(worse["id"])["metrics"]) == ["si_snri", "sdri", "dnsmos_ovrl"]


def test_the_test_set_can_change_while_only_the_baseline_is_on_the_board(scene, made):
    open_track(scene, ["si_snr"])
    write_audio_set(scene.folder / "set", [clip._replace(mixture=clip.target) for clip in made])
    open_track(scene, ["si_snr"])
    assert Client().get(API + "board/").json()["baseline"]["metrics"]["si_snr"] == 80
    assert Submission.objects.count() == 1


def test_a_track_does_not_open_without_what_it_needs(scene, made, monkeypatch):
    with pytest.raises(Refusal, match='No track has the metric "sisnr"'):
        open_track(scene, ["sisnr"])
    monkeypatch.setenv("AVBOARD_CACHE_DIR", str(scene.folder / "no-judges"))
    write_audio_set(scene.folder / "set", made, text=["a"] * 8)
    with pytest.raises(Refusal, match=r"cannot open, because its ranking needs wer\."):
        scene.apply(protocol="realssa-real")
    (scene.folder / "set/mixture-3.wav").write_bytes(b"")
    with pytest.raises(Refusal, match=r"mixture-3\.wav"):
        open_track(scene)


def test_the_real_track_ranks_each_teams_latest_entry_by_mean_rank(scene):
    judges = small_judges()
    made = sorted(clips(12, seconds=None), key=lambda clip: len(clip.target))[1:3]
    made = [Clip(*clip[:3], clip.output, clip.output) for clip in made]
    write_audio_set(scene.folder / "set", made, ["mixture", "enrollment"], text=[clip.text for clip in made])
    scene.apply(protocol="realssa-real", track=f"judges.asr = '{judges['asr']}'")
    clean = zipped(output_files([clip.target for clip in made]))
    # Clean speech by the right speaker, saying something else.
    wrong_words = zipped(
        output_files([np.resize(a.target, len(b.target)) for a, b in zip(made[::-1], made, strict=True)])
    )

    cheat, lab = Entrant("cheat"), Entrant("lab")
    assert cheat.enter(clean)["metrics"]["mean_rank"] == 1
    cheat.enter(wrong_words)
    Entrant("plain").enter(zipped(output_files([clip.mixture for clip in made])))
    lab.enter(clean)

    board = Client().get(API + "board/").json()
    rows = board["results"]
    assert [(row["rank"], row["team"], row["demoted"]) for row in rows] == [
        (1, "lab", False),
        (2, "plain", False),
        (3, "cheat", True),
    ]
    for row in rows:
        signs = {"dnsmos_ovrl": -1, "wer": 1, "speaker_similarity": -1}
        ranks = [
            1 + sum(sign * other["metrics"][key] < sign * row["metrics"][key] for other in rows)
            for key, sign in signs.items()
        ]
        assert row["metrics"]["mean_rank"] == pytest.approx(np.mean(ranks))
    assert board["baseline"]["metrics"].items() < rows[1]["metrics"].items()
    assert [column["judge"].partition("@")[0] for column in board["columns"] if column["judge"]] == [
        judges["asr"],
        "resemblyzer",
    ]
    assert "over 10 points worse" in Client().get(TRACK).text

    with pytest.raises(Refusal, match="ask for a re-score"):
        scene.apply(
            protocol="realssa-real",
            track=f"judges = {{asr = '{judges['asr']}', nisqa = '{judges['nisqa']}'}}",
        )


def test_a_change_at_the_desk_opens_no_reference_and_asks_nothing_for_each_entry(
    scene, chair, made, monkeypatch
):
    def queries_with(teams):
        for name in teams:
            Entrant(name).enter(zipped(outputs(made)))
        with CaptureQueriesContext(connection) as captured:
            apply_as(chair.user, Definition.objects.get().values)
        return len(captured)

    rounds = OPEN_ROUND + "metrics = []"
    scene.apply(top="organizers = ['chair']", protocol="realssa-sim", rounds=rounds)
    monkeypatch.setattr(get_protocol("realssa-sim"), "check_references", None)
    assert queries_with(["ann"]) == queries_with(["bob"])
