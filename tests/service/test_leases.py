import sqlite3
import time
from contextlib import closing

import pytest
from django.utils import timezone

from evaluator.limits import Limits
from leaderboard import broker
from leaderboard.boards.models import Aggregate
from leaderboard.submissions.models import Shard
from tests.service.scene import OPEN_ROUND, Entrant, fail_for_good, hypotheses, ranking, work
from workers.chores import succeeds
from workers.leases import MOST_FAILURES, Lease
from workers.reaper import renew_all_leases, sweep
from workers.stopping import Interrupted, heed_stop_signals
from workers.tasks import score_shard, work_on

VIEWS = 3


@pytest.fixture
def lab(scene):
    scene.apply(rounds=OPEN_ROUND + "submissions_per_day = 1")
    announced()
    lab = Entrant("lab")
    lab.id = lab.send(hypotheses([0])).json()["id"]
    lab.shard = Shard.objects.get().id
    return lab


def announced():
    """Takes the waiting messages off the broker."""
    with (
        broker.app.connection_for_read() as connection,
        connection.SimpleQueue("short", no_ack=True) as queue,
    ):
        return [queue.get_nowait().payload[0][0] for _ in range(queue.qsize())]


def test_a_repeated_message_scores_once(lab):
    assert announced() == [lab.shard]
    score_shard(lab.shard)
    score_shard(lab.shard)
    assert (Shard.objects.get().attempt, Aggregate.objects.count()) == (1, VIEWS)


@pytest.mark.parametrize("wakes_first", [True, False])
def test_a_worker_that_wakes_after_its_lease_writes_nothing(lab, wakes_first):
    frozen = Lease.claim(lab.shard)
    sweep()
    assert lab.submission(lab.id)["status"] == "running"
    frozen.expire("")
    sweep()
    assert (lab.submission(lab.id)["status"], announced()) == ("queued", [lab.shard] * 2)

    current = Lease.claim(lab.shard)
    if wakes_first:
        work_on(frozen)
        assert (lab.submission(lab.id)["status"], Aggregate.objects.count()) == ("running", 0)
    work_on(current)
    work_on(frozen)
    assert (Aggregate.objects.count(), ranking()) == (VIEWS, [(1, "lab", 2.5)])


def test_heartbeats_keep_a_slow_job(lab, settings):
    settings.LEASE_SECONDS = 1
    with (lease := Lease.claim(lab.shard)).kept_alive():
        time.sleep(1.5)
        sweep()
    assert lease.held.exists()
    time.sleep(1.1)
    sweep()
    assert not lease.held.exists()


def test_a_lost_message_is_sent_again_and_delivered_ones_are_pruned(lab, settings):
    assert announced() == [lab.shard]
    sweep()
    assert announced() == []
    with closing(sqlite3.connect(settings.DATA_DIR / "broker.sqlite3")) as database:
        assert database.execute("SELECT count(*) FROM kombu_message WHERE NOT visible").fetchone() == (0,)
    settings.LEASE_SECONDS = 0.001
    sweep()
    assert announced() == [lab.shard]


def test_repeats_do_not_pile_up_while_no_worker_reads_them(lab, settings, monkeypatch):
    monkeypatch.setattr("workers.reaper.MOST_REPEATED_PER_QUEUE", 3)
    settings.LEASE_SECONDS = -1
    for _ in range(5):
        sweep()
    assert announced() == [lab.shard] * 3


def test_a_broken_broker_is_no_reason_to_renew_a_dead_workers_lease(lab, settings, tmp_path):
    Lease.claim(lab.shard).expire("")
    (tmp_path / "broker.sqlite3").write_text("This is no database.")
    settings.DATA_DIR = tmp_path
    assert succeeds(sweep)
    assert Shard.objects.get().state == "queued"


def test_our_own_failure_is_retried_then_reported_and_costs_no_quota(scene, lab):
    scene.uploads()[0].unlink()
    fail_for_good()
    failed = lab.submission(lab.id)
    assert (failed["status"], failed["fault"], failed["metrics"], ranking()) == ("failed", "service", {}, [])
    assert "on our side" in failed["message"]
    assert "on our side" in lab.get(f"/submissions/{lab.id}/").text
    assert lab.send(hypotheses()).status_code == 201


def test_a_passing_failure_ends_scored(scene, lab):
    [upload] = scene.uploads()
    moved = upload.rename(scene.folder / "away")
    work()
    moved.rename(upload)
    sweep()
    work()
    assert ranking() == [(1, "lab", 2.5)]


def test_what_a_worker_refuses_is_rejected_with_its_quota_returned(lab, settings):
    settings.LIMITS = Limits(utterance_characters=5)
    work()
    rejected = lab.submission(lab.id)
    assert (rejected["status"], rejected["fault"]) == ("rejected", "submission")
    assert "limit of 5 characters" in rejected["message"]
    settings.LIMITS = Limits()
    assert lab.send(hypotheses()).status_code == 201


def test_each_failure_waits_longer_and_a_hand_back_is_none(lab):
    waits = []
    for _ in range(MOST_FAILURES - 1):
        Lease.claim(lab.shard).hand_back()
        Lease.claim(lab.shard).expire("")
        sweep()
        waits.append(round((Shard.objects.get().retry_at - timezone.now()).total_seconds() / 15))
        assert Shard.objects.due().exists() == (waits[-1] == 0)
        Shard.objects.update(retry_at=None)
    assert waits == [0, 4, 16, 64]
    work()
    assert ranking() == [(1, "lab", 2.5)]


def test_leases_that_ran_out_while_the_database_was_away_are_renewed(lab):
    (lease := Lease.claim(lab.shard)).expire("")
    renew_all_leases()
    sweep()
    assert lease.held.exists()


def test_a_job_that_makes_no_progress_is_interrupted_and_counts_as_a_failure(lab, settings):
    settings.LEASE_SECONDS = 0.4
    heed_stop_signals()
    (lease := Lease.claim(lab.shard)).stalls_after = 0.1
    with pytest.raises(Interrupted), lease.kept_alive():
        time.sleep(60)
    sweep()
    assert Shard.objects.values_list("state", "failures", "error").get() == (
        "queued",
        1,
        "It made no progress.",
    )
