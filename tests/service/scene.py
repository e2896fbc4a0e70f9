"""A challenge and its entrants, in this process. Tests decide when its worker runs."""

import json

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from leaderboard.accounts.models import User
from leaderboard.accounts.users import add_user
from leaderboard.challenges.apply import apply_file
from leaderboard.challenges.models import Round
from leaderboard.submissions.models import Shard
from tests.support.data import as_tsv, write_manifest
from workers.leases import MOST_FAILURES
from workers.reaper import sweep
from workers.tasks import work_on_next

TRACK = "/challenges/c/tracks/t/"
TEAM, DESK = "/challenges/c/team/", "/challenges/c/desk/"
API = "/api/v1" + TRACK
REFERENCE = "secret words to say"
ORGANIZED = "organizers = ['chair']\n"
OPEN_ROUND = '[[rounds]]\nslug = "dev"\nopens = 2020-01-01T00:00:00Z\n'


def utterances(speakers="aaaaabbbbb", split="public"):
    return [
        {"id": f"{split}{n}", "speaker": speaker, "text": REFERENCE, "split": split}
        for n, speaker in enumerate(speakers)
    ]


def hypotheses(wrong=(), count=10, split="public"):
    """Each wrong utterance has one substitution in its four words."""
    return {f"{split}{n}": "secret words to sing" if n in wrong else REFERENCE for n in range(count)}


class Entrant(Client):
    """Logged in for pages, and with a token for the API."""

    def __init__(self, name, is_organizer=False):
        super().__init__(headers={"Authorization": f"Token {add_user(name, is_organizer).token}"})
        self.user = User.objects.get(username=name)
        self.force_login(self.user)

    def act(self, path, action, **fields):
        """Presses a page's button, and gives what the next page says of it."""
        reply = self.post(path, {"action": action, **fields}, follow=True)
        assert reply.status_code == 200
        return " ".join(map(str, reply.context["messages"]))

    def change(self, id_, **fields):
        return self.patch(f"/api/v1/submissions/{id_}/", fields, "application/json")

    def send(self, content, path=API + "submissions/", file_name="hyp.tsv", declarations=None, **fields):
        data = content if isinstance(content, bytes) else as_tsv(content)
        fields |= {"declarations": json.dumps(declarations)} if declarations is not None else {}
        return self.post(path, {"file": SimpleUploadedFile(file_name, data), **fields})

    def enter(self, content, **fields):
        """Submits, lets the worker run, and gives the submission as the API shows it."""
        reply = self.send(content, **fields)
        assert reply.status_code == 201, reply.content
        work()
        return self.submission(reply.json()["id"])

    def submission(self, id_):
        return self.get(f"/api/v1/submissions/{id_}/").json()


def close_round():
    Round.objects.update(closes=timezone.now())


def work():
    while Shard.objects.due().exists():
        step()


def step():
    """Does the most urgent shard."""
    assert work_on_next(Shard.objects.due().first().queue)


def fail_for_good():
    """With work that fails. It spares the waits between attempts."""
    for _ in range(MOST_FAILURES):
        work()
        sweep()
        Shard.objects.update(retry_at=None)


def ranking(client=None, metric="wer", **query):
    reply = (client or Client()).get(API + "board/", query)
    assert reply.status_code == 200, reply.content
    return [(row["rank"], row["team"], row["metrics"][metric]) for row in reply.json()["results"]]


class Scene:
    def __init__(self, folder):
        self.folder = folder

    def apply(self, manifest=None, top="", track="", rounds=OPEN_ROUND, protocol="lrs2-id", rescore=False):
        if manifest or not (self.folder / "set").exists():
            write_manifest(self.folder / "set", manifest or utterances())
        head = f'[[tracks]]\nslug = "t"\nprotocol = "{protocol}"\ntest_set = "set"'
        return self.apply_text("\n".join(['slug = "c"', top, head, track, rounds]), rescore=rescore)

    def apply_text(self, text, encoding="utf-8", rescore=False):
        (self.folder / "challenge.toml").write_bytes(text.encode(encoding))
        return apply_file(self.folder / "challenge.toml", rescore)

    def uploads(self):
        return list((self.folder / "files").glob("uploads/*"))
