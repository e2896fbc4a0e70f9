from leaderboard.submissions.models import Evaluation, Shard
from tests.service.scene import OPEN_ROUND, Entrant, hypotheses, step
from workers.leases import Lease

MANY = OPEN_ROUND + "submissions_per_day = 100"


def send(entrant, count=1):
    return [entrant.send(hypotheses()).json()["id"] for _ in range(count)]


def served_next():
    id_ = Shard.objects.due().first().evaluation.submission_id
    step()
    return id_


def test_a_backlog_holds_up_no_other_team_and_places_in_the_queue_come_true(scene):
    scene.apply(rounds=MANY)
    ann, bob, cat = map(Entrant, ("ann", "bob", "cat"))
    a, b, c = send(ann, 4), send(bob, 2), send(cat)
    places = {
        id_: team.submission(id_)["queue_place"]
        for team, ids in ((ann, a), (bob, b), (cat, c))
        for id_ in ids
    }
    order = [served_next() for _ in places]
    assert order == [a[0], b[0], c[0], a[1], b[1], a[2], a[3]]
    assert [places[id_] for id_ in order] == [1, 2, 3, 4, 5, 6, 7]


def test_teams_that_submit_again_at_once_cannot_starve_a_backlog_beside_a_long_job(scene):
    scene.apply(rounds=MANY)
    send(Entrant("slow"))
    Lease.claim(Shard.objects.get().id)
    backlog, eager = send(Entrant("ann"), 3), [Entrant("bob"), Entrant("cat")]
    owners, order = {send(team)[0]: team for team in eager}, []
    for _ in range(12):
        order.append(served_next())
        if team := owners.get(order[-1]):
            owners[send(team)[0]] = team
    assert set(backlog) < set(order)


def test_a_teams_private_run_does_not_move_its_place(scene):
    scene.apply(rounds=MANY)
    ann, bob = Entrant("ann"), Entrant("bob")
    send(ann)
    Lease.claim(Shard.objects.get().id)
    Evaluation.objects.update(split="private")
    [next_one], _ = send(ann), send(bob)
    assert ann.submission(next_one)["queue_place"] == 1
