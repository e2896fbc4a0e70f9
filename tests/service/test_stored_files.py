"""Which files are kept, which are deleted and when, and the room for them."""

import os
import shutil
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from leaderboard.challenges.models import Round
from leaderboard.files import keeping
from leaderboard.files.models import Hold, LooseFile
from leaderboard.files.scratch import clear_scratch, has_room, own_scratch, shared_scratch
from leaderboard.submissions.expiry import expire_files
from leaderboard.submissions.models import Evaluation, Run, Shard, Submission
from leaderboard.uploads.models import Upload
from tests.service.scene import API, OPEN_ROUND, ORGANIZED, Entrant, fail_for_good, hypotheses, ranking, work
from tests.support.audio_uploads import QUICK_ROUND, fingerprint
from tests.support.bundles import LISTENS, mixed_set, packed, spoken_set, write_bundle
from tests.support.mixed_load import make_uploads
from workers import presence
from workers.leases import Lease

MANY = QUICK_ROUND + "submissions_per_day = 20\n"


def test_a_file_whose_row_never_came_is_deleted_later_and_no_other(scene):
    scene.apply()
    Entrant("lab").enter(hypotheses())
    [kept] = scene.uploads()
    keeping.store("uploads", ContentFile(b"the web process died here"), "0" * 64)
    (stranger := kept.with_name("of-another-database")).write_bytes(b"x")
    keeping.delete_loose_files()
    assert len(scene.uploads()) == 3
    LooseFile.objects.update(due_at=Now())
    keeping.delete_loose_files()
    assert (set(scene.uploads()), LooseFile.objects.count()) == ({kept, stranger}, 0)


def test_a_deletion_that_fails_fails_no_request_and_is_tried_again(scene):
    scene.apply()
    id_ = (lab := Entrant("lab")).send(hypotheses()).json()["id"]
    [stored] = scene.uploads()
    stored.unlink()
    (stored / "in the way").mkdir(parents=True)
    lab.act(f"/submissions/{id_}/", "cancel")
    assert (Submission.objects.get().status, stored.exists()) == ("cancelled", True)
    (stored / "in the way").rmdir()
    keeping.delete_loose_files()
    assert not stored.exists()


def test_nothing_is_deleted_under_a_backup_until_its_hold_ends_or_lapses(scene):
    scene.apply()
    lab = Entrant("lab")
    with keeping.holding_deletions():
        lab.act(f"/submissions/{lab.send(hypotheses()).json()['id']}/", "cancel")
        keeping.delete_loose_files()
        assert (Submission.objects.get().file.name, len(scene.uploads())) == ("", 1)
        Hold.objects.update(until=Now())
        keeping.delete_loose_files()
        assert scene.uploads() == []
    assert not Hold.objects.exists()


def test_a_dead_attempts_scratch_goes_and_a_live_ones_stays(scene):
    scene.apply()
    Entrant("lab").send(hypotheses())
    lease, evaluation = Lease.claim(Shard.objects.get().id), Evaluation.objects.get()
    dead, live = (own_scratch(evaluation, lease.shard_id, attempt) for attempt in (0, 1))
    for folder in (dead, live):
        folder.mkdir(parents=True)
    clear_scratch()
    assert (dead.exists(), live.exists()) == (False, True)
    Shard.objects.update(state="done")
    clear_scratch()
    assert not shared_scratch(evaluation).exists()


def test_copies_that_no_running_job_uses_give_way(scene):
    scene.apply(rounds=OPEN_ROUND + "submissions_per_day = 6")
    lab = Entrant("lab")
    for _ in range(6):
        lab.send(hypotheses())
    folders = [shared_scratch(evaluation) for evaluation in Evaluation.objects.order_by("id")]
    for age, folder in enumerate(folders):
        folder.mkdir()
        os.utime(folder, (age, age))
    Lease.claim(Shard.objects.first().id)
    assert has_room(1)
    assert [folder.exists() for folder in folders] == [True, False, False, True, True, True]
    assert not has_room(2**60)
    assert [folder.exists() for folder in folders] == [True] + [False] * 5
    folders[0].rmdir()


def test_our_damaged_copy_is_neither_scored_nor_blamed_on_its_team(scene):
    scene.apply()
    id_ = (lab := Entrant("lab")).send(hypotheses()).json()["id"]
    [stored] = scene.uploads()
    stored.write_bytes(stored.read_bytes().replace(b"say", b"sad"))
    fail_for_good()
    assert (lab.submission(id_)["fault"], scene.uploads()) == ("service", [stored])


def test_a_database_that_has_lost_its_storage_to_another_deletes_nothing(scene):
    scene.apply()
    id_ = (lab := Entrant("lab")).send(hypotheses()).json()["id"]
    (scene.folder / "files/owner").write_text("another")
    lab.act(f"/submissions/{id_}/", "cancel")
    keeping.delete_loose_files()
    assert (Submission.objects.get().status, len(scene.uploads())) == ("cancelled", 1)


def test_uploads_are_refused_below_the_floor_and_room_is_promised_only_once(scene, settings):
    mixed_set(scene.folder / "set")
    scene.apply(protocol="realssa-sim", rounds=MANY)
    ann, bob = Entrant("ann"), Entrant("bob")

    def begin(entrant, megabytes):
        described = {"file_name": "a.zip", "size": megabytes << 20, "fingerprint": fingerprint(b"x")}
        return entrant.post(API + "uploads/", described, "application/json").json()

    settings.MIN_FREE_MB = (shutil.disk_usage(scene.folder).free >> 20) - 9000
    assert "id" in begin(ann, 6000)
    Upload.objects.update(arrived_at=timezone.now())
    assert begin(bob, 6000)["code"] == "no_space"
    Upload.objects.update(touched_at=timezone.now() - timedelta(minutes=3))
    assert "id" in begin(bob, 6000)
    settings.MIN_FREE_MB += 12000
    assert ann.send(b"small", file_name="a.zip").json()["code"] == "no_space"
    assert scene.uploads() == []


def test_a_worker_on_another_installations_storage_takes_no_work(scene, settings, chair):
    scene.apply(top=ORGANIZED)
    assert presence.hindrance("short") is None
    settings.MEDIA_ROOT = scene.folder / "elsewhere"
    presence.report("short")
    assert "cannot reach the stored files" in chair.get("/challenges/c/desk/").text


def age(days=8):
    Submission.objects.update(created_at=F("created_at") - timedelta(days=days))
    expire_files()
    return set(Submission.objects.exclude(file="").values_list("name", flat=True))


@pytest.fixture
def entered(scene):
    """One team's four entries, from the best to the worst."""

    def enter(track="keep_files_days = 7", round_=""):
        mixed_set(scene.folder / "audio", private=2).rename(scene.folder / "set")
        (scene.folder / "audio").symlink_to("set")
        scene.apply(protocol="realssa-sim", top=ORGANIZED, track=track, rounds=MANY + round_)
        lab = Entrant("lab")
        # The seed gives shares of the noise of 0.84, 0.76, 0.42 and 0.26.
        uploads = reversed(make_uploads(scene.folder, ["zip"] * 4))
        lab.ids = {
            name: lab.enter(upload.data, file_name="a.zip", name=name)["id"]
            for name, upload in zip(("best", "second", "third", "worst"), uploads, strict=True)
        }
        return lab

    return enter


def test_only_files_that_are_neither_best_final_nor_recent_expire_and_results_stay(scene, chair, entered):
    lab = entered()
    lab.change(lab.ids["third"], final=True)
    before = ranking(metric="si_snri"), lab.submission(lab.ids["worst"])["metrics"]
    assert len(age(days=6)) == 4
    assert (age(days=2), len(scene.uploads())) == ({"best", "third"}, 2)
    assert (ranking(metric="si_snri"), lab.submission(lab.ids["worst"])["metrics"]) == before
    assert lab.change(lab.ids["worst"], final=True).json()["code"] == "cannot_be_final"
    assert "no longer kept" in lab.get(f"/submissions/{lab.ids['worst']}/").text
    assert lab.get(f"/submissions/{lab.ids['worst']}/file/").status_code == 404

    manifest = scene.folder / "set/manifest.jsonl"
    manifest.write_text("".join(manifest.read_text().splitlines(keepends=True)[1:]))
    scene.apply(protocol="realssa-sim", top=ORGANIZED, rounds=MANY, rescore=True)
    work()
    assert ranking(metric="si_snri")[0][2] not in (None, before[0][0][2])
    assert lab.submission(lab.ids["worst"])["metrics"] == before[1]
    assert "nothing to retry" in chair.act(f"/submissions/{lab.ids['worst']}/", "retry")


def test_nothing_expires_by_default(chair, entered):
    entered(track="")
    assert len(age(days=1000)) == 4


def test_what_is_kept_does_not_tell_a_blind_rounds_best(chair, entered):
    entered(round_="blind = true")
    assert len(age()) == 4
    Round.objects.update(revealed=True)
    assert age() == {"best"}


def test_bundles_and_their_outputs_expire_after_the_reveal_and_transcripts_never(scene):
    spoken_set(scene.folder / "set", private=2, sample=1)
    scene.apply(track='inputs = ["audio"]\nkeep_files_days = 7')
    lab = Entrant("lab")
    for name, body in (("good", LISTENS), ("bad", "return 'no'")):
        lab.enter(packed(write_bundle(scene.folder / "b", body)).read_bytes(), file_name="b.zip", name=name)
    lab.enter(dict.fromkeys([f"public{n}" for n in range(6)] + ["private0", "private1"], "no"), name="text")
    assert age() == {"good", "bad", "text"}
    Round.objects.update(revealed=True)
    assert age() == {"good", "text"}
    outputs = Run.objects.exclude(outputs="").values_list("evaluation__submission__name", flat=True)
    assert (list(outputs), len(list(scene.folder.glob("files/outputs/*")))) == (["good", "good"], 2)
