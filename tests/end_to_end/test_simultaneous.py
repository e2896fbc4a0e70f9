"""Quotas and deadlines hold under simultaneous requests, and nothing deadlocks.

The `service` fixture fails on any traceback in the log, which is where a worker's deadlock would show.
"""

import hashlib
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Barrier

import httpx
import pytest

from tests.support.bundles import LISTENS, packed, spoken_set, write_bundle
from tests.support.data import as_tsv, write_manifest
from tests.support.installation import wait_until

TRANSCRIPTS = as_tsv({"a": "one two", "b": "three"})
CSRF = "c" * 32
# In one process, since each `avboard user add` takes a second, and so does each login.
ADD_PEOPLE = """
import django
django.setup()
from django.contrib.auth import BACKEND_SESSION_KEY, HASH_SESSION_KEY, SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from leaderboard.accounts.models import User
from leaderboard.accounts.tokens import issue_token
for name in ["chair", *(f"p{number}" for number in range(12))]:
    user, session = User.objects.create(username=name, is_organizer=name == "chair"), SessionStore()
    session.update({
        SESSION_KEY: str(user.id),
        HASH_SESSION_KEY: user.get_session_auth_hash(),
        BACKEND_SESSION_KEY: django.conf.settings.AUTHENTICATION_BACKENDS[0],
    })
    session.save()
    print(name, issue_token(user, "test"), session.session_key)
"""


class Person:
    def __init__(self, service, name, token, session):
        self.http, self.url, self.name = service.http, service.url, name
        self.headers = {
            "Authorization": f"Token {token}",
            "Cookie": f"sessionid={session}; csrftoken={CSRF}",
            "X-CSRFToken": CSRF,
        }

    def ask(self, method, path, **options):
        reply = self.http.request(method, self.url + path, headers=self.headers, **options)
        assert reply.status_code < 500, f"{method} {path}"
        return reply

    def press(self, path, action, **fields):
        assert self.ask("POST", path, data={"action": action, **fields}).headers["Location"] == path

    def add_test_set(self, name, path):
        files = {"file": (path.name, path.read_bytes())}
        assert self.ask("POST", "/api/v1/assets/", data={"name": name}, files=files).status_code == 201


class Contest:
    """A challenge of its own, applied through the API."""

    def __init__(self, chair, slug, track=None, **round_):
        self.chair, self.slug = chair, slug
        self.api, self.team = f"/api/v1/challenges/{slug}/", f"/challenges/{slug}/team/"
        self.track = {"slug": "t", "protocol": "lrs2-id", "test_set": "v0"} | (track or {})
        self.apply([{"slug": "dev"} | round_])

    def apply(self, rounds=None, **track):
        self.rounds = rounds or self.rounds
        definition = {"tracks": [self.track | track], "rounds": self.rounds}
        reply = self.chair.ask("PUT", self.api + "definition/?rescore=true", json=definition)
        assert reply.status_code == 200, reply.text

    def upload(self, person, data=TRANSCRIPTS, name="hyp.tsv", **fields):
        return person.ask(
            "POST", self.api + "tracks/t/submissions/", files={"file": (name, data)}, data=fields
        )

    def send_chunks(self, person, data=TRANSCRIPTS):
        """Gives the request that submits them."""
        checksum = hashlib.sha256(data).hexdigest()
        fingerprint = hashlib.sha256(checksum.encode()).hexdigest()
        begun = {"file_name": "hyp.tsv", "size": len(data), "fingerprint": fingerprint}
        id_ = person.ask("POST", self.api + "tracks/t/uploads/", json=begun).json()["id"]
        person.ask("PUT", f"/api/v1/uploads/{id_}/?offset=0&sha256={checksum}", content=data)
        return partial(person.ask, "POST", f"/api/v1/uploads/{id_}/submit/")

    def invite(self, host, guest):
        """Gives the request that accepts."""
        host.press(self.team, "invite", username=guest.name)
        id_ = re.search(r'name="invitation" value="(\d+)"', guest.ask("GET", self.team).text)[1]
        return partial(guest.press, self.team, "accept", invitation=id_)

    def team_of(self, person):
        return person.ask("GET", self.api + "registration/").json()["team"]

    def entries(self, person):
        own = person.ask("GET", "/api/v1/submissions/?page_size=1000").json()["results"]
        return [entry for entry in own if entry["challenge"] == self.slug]

    def board(self):
        return self.chair.ask("GET", self.api + "tracks/t/board/").json()


def at_once(*calls):
    start = Barrier(len(calls))

    def call_with_the_others(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(call_with_the_others, calls))


def statuses(replies):
    return Counter(reply.status_code for reply in replies if reply)


@pytest.fixture(scope="module")
def everyone(service):
    # A connection that is kept stays with one of the server's processes.
    service.http = httpx.Client(timeout=60, limits=httpx.Limits(max_keepalive_connections=0))
    environment = os.environ | service.environment | {"DJANGO_SETTINGS_MODULE": "leaderboard.settings"}
    lines = subprocess.check_output([sys.executable, "-c", ADD_PEOPLE], env=environment, text=True)
    chair, *people = (Person(service, *line.split()) for line in lines.splitlines())
    for version in range(4):
        rows = [{"id": "a", "text": "one two"}, {"id": "b", "text": "three" + " four" * version}]
        chair.add_test_set(f"v{version}", write_manifest(service.folder / "set", rows) / "manifest.jsonl")
    return chair, people


@pytest.fixture
def contest(everyone, request):
    # No test may straddle the renewal of the day's quota.
    wait_until(lambda: time.time() % 86_400 < 86_400 - 30)
    return partial(Contest, everyone[0], re.sub(r"\W", "-", request.node.name)[-50:])


@pytest.fixture
def people(everyone):
    return everyone[1]


@pytest.mark.parametrize("quota", ["submissions_per_day", "submissions_per_round"])
def test_teammates_share_one_quota_however_they_send(contest, people, quota):
    # One person's uploads take turns anyway, so it takes more members than there is quota.
    here, members = contest(**{quota: 2}), people[:7]
    for guest in members[1:]:
        here.invite(members[0], guest)()
    finishes = [here.send_chunks(person) for person in members[:3]]
    replies = at_once(*finishes, *(partial(here.upload, person) for person in members))
    assert statuses(replies) == {201: 2, 429: 8}
    assert len(here.entries(members[1])) == 2


def test_a_newcomer_founds_one_team_and_a_grant_is_spent_once(contest, people):
    here, ann = contest(submissions_per_day=1), people[0]
    assert statuses(at_once(*[partial(here.upload, ann)] * 6)) == {201: 1, 429: 5}
    entrants = here.chair.ask("GET", f"/challenges/{here.slug}/desk/entrants/").text
    [team] = set(re.findall(r'href="([^"]*/desk/teams/\d+/)"', entrants))
    board = re.search(r'<option value="(\d+)"', here.chair.ask("GET", team).text)[1]
    here.chair.press(team, "grant", board=board, submissions=2)
    assert statuses(at_once(*[partial(here.upload, ann)] * 8)) == {201: 2, 429: 6}


def test_trials_are_counted_and_one_that_passed_is_submitted_once(contest, everyone, people, tmp_path):
    everyone[0].add_test_set("spoken", packed(spoken_set(tmp_path / "set", public=1, sample=1)))
    track = {"test_set": "spoken", "inputs": ["audio"], "bundles": {"trials_per_day": 1}}
    here, (ann, bob) = contest(track), people[:2]
    here.invite(ann, bob)()
    bundle = packed(write_bundle(tmp_path / "bundle", LISTENS)).read_bytes()
    trials = [partial(here.upload, person, bundle, "model.zip", trial=True) for person in (ann, bob) * 4]
    assert statuses(at_once(*trials)) == {201: 1, 429: 7}

    wait_until(lambda: here.entries(ann)[0]["status"] == "scored", pause=0.1)
    path = f"/api/v1/submissions/{here.entries(ann)[0]['id']}/submit/"
    replies = at_once(*(partial(person.ask, "POST", path) for person in (ann, bob) * 3))
    assert statuses(replies) == {201: 1, 200: 5}
    assert len({reply.json()["id"] for reply in replies}) == 1


def test_no_one_leaves_a_team_whose_upload_they_shared(contest, people):
    here, pairs = contest(submissions_per_day=1), list(zip(people[:4], people[4:8], strict=True))
    for host, guest in pairs:
        here.invite(host, guest)()
    at_once(
        *(partial(here.upload, guest) for _, guest in pairs * 2),
        *(partial(guest.press, here.team, "leave") for _, guest in pairs),
    )
    for host, guest in pairs:
        here.upload(guest)
        has_left = here.team_of(guest) != here.team_of(host)
        assert (len(here.entries(guest)), len(here.entries(host))) == (1, 0 if has_left else 1)


def test_a_merged_team_is_within_one_quota(contest, people):
    here, pairs = contest(submissions_per_day=3), list(zip(people[:4], people[4:8], strict=True))
    assert statuses(at_once(*(partial(here.upload, person) for person in people[:8]))) == {201: 8}
    merges = [here.invite(host, guest) for host, guest in pairs]
    replies = at_once(*merges, *(partial(here.upload, person) for person in people[:8]))
    entries = {entry["id"]: entry["team"] for person in people[:8] for entry in here.entries(person)}
    assert len(entries) == 8 + statuses(replies)[201]
    assert max(Counter(entries.values()).values()) <= 3


def test_two_who_accept_each_other_end_in_one_team(contest, people):
    here, (ann, bob) = contest(), people[:2]
    at_once(partial(here.upload, ann), partial(here.upload, bob))
    bob_accepts = here.invite(ann, bob)
    at_once(bob_accepts, here.invite(bob, ann))
    assert here.team_of(ann) == here.team_of(bob)
    assert len(here.entries(ann)) == 2


def test_a_team_takes_a_newcomers_name_as_they_first_upload(contest, people):
    here, pairs = contest(), list(zip(people[:6], people[6:], strict=True))
    replies = at_once(
        *(partial(host.press, here.team, "rename", name=newcomer.name) for host, newcomer in pairs),
        *(partial(here.upload, newcomer) for _, newcomer in pairs),
    )
    assert statuses(replies) == {201: 6}
    assert all(here.team_of(host) != here.team_of(newcomer) for host, newcomer in pairs)


def test_what_arrives_in_time_counts_and_nothing_later(contest, people):
    here = contest(submissions_per_day=1000)
    finish = here.send_chunks(people[4])
    deadline = datetime.now(UTC) + timedelta(seconds=1)
    here.apply([here.rounds[0] | {"closes": deadline.isoformat()}])

    def upload_until_refused(person):
        accepted = 0
        while True:
            sent_at, reply = datetime.now(UTC), here.upload(person)
            if reply.status_code != 201:
                assert (reply.json()["code"], datetime.now(UTC) >= deadline) == ("no_open_round", True)
                return accepted
            assert sent_at < deadline
            accepted += 1

    counts = at_once(*(partial(upload_until_refused, person) for person in people[:4]))
    assert any(counts)
    assert statuses(at_once(*[finish] * 4)) == {201: 1, 200: 3}
    for person, count in zip(people, [*counts, 1], strict=False):
        entries = scored_entries(here, person)
        assert len(entries) == count
        assert all(datetime.fromisoformat(entry["created_at"]) < deadline for entry in entries)


def test_uploads_rescores_workers_and_team_changes_take_turns(contest, people):
    here, hosts, guests = contest(submissions_per_day=100), people[:3], people[3:6]
    firsts = [reply.json()["id"] for reply in at_once(*(partial(here.upload, p) for p in people[:6]))]
    merges = [here.invite(host, guest) for host, guest in zip(hosts, guests, strict=True)]
    accepted = 6
    for version, merge, host, first in zip((1, 2, 3), merges, hosts, firsts, strict=False):
        replies = at_once(
            partial(here.apply, test_set=f"v{version}"),
            merge,
            partial(host.press, here.team, "rename", name=f"Team {version}"),
            partial(host.press, f"/submissions/{first}/", "choose"),
            partial(here.chair.press, f"/submissions/{first}/", "reinstate"),
            *(partial(here.upload, person) for person in (*people[:6], people[6 + version])),
        )
        assert statuses(replies) == {201: 7}
        accepted += 7

    entries = [entry for person in (*hosts, *people[7:10]) for entry in scored_entries(here, person)]
    assert len(entries) == accepted
    wait_until(lambda: (board := here.board())["version"] == 4 and board["count"] == 6, pause=0.1)
    assert {row["metrics"]["wer"] for row in here.board()["results"]} == {50}


def scored_entries(here, person):
    wait_until(lambda: all(entry["status"] == "scored" for entry in here.entries(person)), pause=0.1)
    return here.entries(person)
