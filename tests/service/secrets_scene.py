"""A challenge in mid-course that holds one of every kind of secret, and who may know each."""

import hashlib
import random
from collections import defaultdict
from copy import deepcopy

import numpy as np
from django.core import signing
from django.core.cache import caches
from django.test import Client

from evaluator.published import TABLES
from evaluator.results import pack_tallies, unpack_tallies
from leaderboard.accounts.models import User
from leaderboard.accounts.preferences import SALT
from leaderboard.accounts.resetting import reset_path
from leaderboard.boards.models import Aggregate
from leaderboard.boards.ordering import restand
from leaderboard.challenges.models import Board, Challenge, Round
from leaderboard.challenges.testsets import load_split
from leaderboard.submissions.models import Run, Shard, Submission
from leaderboard.teams.models import Invitation, Team
from tests.service.scene import API, DESK, TEAM, Entrant, work
from tests.support.bundles import LISTENS, packed, spoken_set, write_bundle
from tests.support.data import as_tsv, write_manifest
from workers.leases import GAVE_UP, Lease
from workers.tasks import work_on

STRANGER, RIVAL, TEAMMATE, OTHER, ORGANIZER = "stranger", "rival", "teammate", "other organizer", "organizer"
NO_ONE = frozenset()
CHAIR, MATE = frozenset([ORGANIZER]), frozenset([TEAMMATE])
INSIDERS = CHAIR | MATE
USERS = INSIDERS | {RIVAL, OTHER}
EVERYONE = USERS | {STRANGER}
RECIPIENTS = {"chair": ORGANIZER, "other": OTHER, "lab": TEAMMATE, "mate": TEAMMATE, "rival": RIVAL}

REFERENCE_WORD = "referenceword"
WORDS_AND_READERS = {
    REFERENCE_WORD: NO_ONE,
    # The references of the track that shows them, to a team beside its own entry.
    "visiblepublic": INSIDERS | {RIVAL},
    "visibleprivate": CHAIR,
    "heardbylab": INSIDERS,
    "heardbyrival": CHAIR | {RIVAL},
    "upload-of-lab": INSIDERS,
    "upload-of-masked": CHAIR,
    "upload-of-rival": CHAIR | {RIVAL},
    "name-of-private": INSIDERS,
    "name-of-withdrawn": INSIDERS,
    "name-of-non-best": INSIDERS,
    "name-of-blind": INSIDERS,
    "name-of-unfinished": MATE,
    "masked-team": CHAIR,
    "title-of-draft": CHAIR,
    "text-of-draft": CHAIR,
    "name-of-asset": CHAIR,
    "note-of-applicant": CHAIR,
    "log-of-sample": INSIDERS,
    "log-of-hidden": CHAIR,
}
SCORES_AND_READERS = {
    "the private split": CHAIR,
    "a superseded private split": CHAIR,
    "a blind round": CHAIR,
    "a withheld group": CHAIR,
    "a mean that solves for a withheld group": CHAIR,
    "an interval over a small speaker": CHAIR,
    "a board that is building": INSIDERS,
    "a private entry": INSIDERS,
    "a withdrawn entry": INSIDERS,
    "a non-best entry": INSIDERS,
}

CHALLENGE = """
slug = "c"
organizers = ["chair"]
pages = [{slug = "rules", text = "Be fair."}]
tracks = [
    {slug = "t", protocol = "lrs2-id", test_set = "set"},
    {slug = "b", protocol = "lrs2-id", test_set = "spoken", inputs = ["audio"]},
    {slug = "v", protocol = "lrs2-id", test_set = "visible", references_visible = true},
]
rounds = [
    {slug = "blind", closes = %(year)s-01-01T00:00:00Z, blind = true},
    {slug = "dev", opens = %(year)s-01-01T00:00:00Z, submissions_per_day = 50},
]
"""
DRAFT = """
slug = "d"
title = "title-of-draft"
draft = true
organizers = ["chair"]
pages = [{slug = "rules", text = "text-of-draft"}]
tracks = [{slug = "t", protocol = "lrs2-id", test_set = "set"}]
"""
ANOTHER = """
slug = "o"
organizers = ["other"]
tracks = [{slug = "t", protocol = "lrs2-id", test_set = "spoken"}]
"""
# Speaker c is too small to show, and b would give it away. So would an interval, which only organizers get.
SPEAKERS = {"public": "aaaaaabbbbbcddddddeeeeeeffffffgggggg", "private": "aaaaabbbbb"}
# Enough speakers for intervals, marks and tests, and none too small.
# An utterance's rate is a whole number, so the analysis does not spell a secret by chance.
VISIBLE = [
    {
        "id": f"{split}{n}",
        "speaker": speaker,
        "split": split,
        "text": f"visible{split} " * (20, 25, 50, 100)[n % 4],
    }
    for split in ("public", "private")
    for n, speaker in enumerate("uvwxyz" * 5)
]
HIDDEN_GROUPS = (["b"], ["c"])
# The profile feeds it other sound, which is not constant as the clips are.
PRINTS = f"print('log-of-' + ('hidden' if 0 < audio.min() == audio.max() < 0.42 else 'sample')); {LISTENS}"


def manifest(version):
    """Each version's references are longer, so that every score differs between them."""
    return [
        {
            "id": f"{split}{n}",
            "speaker": speaker,
            "split": split,
            "text": "word " * (101 + 7 * n) + f"{REFERENCE_WORD} " * 3 * version,
        }
        for split, speakers in SPEAKERS.items()
        for n, speaker in enumerate(speakers)
    ]


def transcripts(team, percent_wrong):
    chance = random.Random(percent_wrong)
    return as_tsv(
        {
            row["id"]: " ".join(
                f"upload-of-{team}" if 100 * chance.random() < percent_wrong else "word"
                for _ in range(row["text"].split().count("word"))
            )
            for row in manifest(1)
        }
    )


def visible_transcripts(team, percent_wrong):
    chance = random.Random(percent_wrong)
    return as_tsv(
        {
            row["id"]: " ".join(
                f"heardby{team}" if 100 * chance.random() < percent_wrong else word
                for word in row["text"].split()
            )
            for row in VISIBLE
        }
    )


def announcement(data, file_name):
    fingerprint = hashlib.sha256(hashlib.sha256(data).hexdigest().encode()).hexdigest()
    return {"file_name": file_name, "size": len(data), "fingerprint": fingerprint}


def build(scene):
    """Each viewer's client, and the values that requests name."""
    chair, other = Entrant("chair", is_organizer=True), Entrant("other", is_organizer=True)
    lab, mate, rival, masked, applicant = map(Entrant, ("lab", "mate", "rival", "masked-team", "applicant"))
    for name in ("chair", "other", "lab", "mate", "rival", "masked-team"):
        User.objects.filter(username=name).update(email=f"{name}@example.org")
    spoken_set(scene.folder / "spoken", public=2, private=1, sample=1)
    write_manifest(scene.folder / "visible", VISIBLE)

    def apply(version, year):
        write_manifest(scene.folder / "set", manifest(version))
        scene.apply_text(CHALLENGE % {"year": year}, rescore=True)

    def send(client, team, percent_wrong, name, **fields):
        return client.send(transcripts(team, percent_wrong), name=f"name-of-{name}", **fields).json()["id"]

    def send_visible(client, team, percent_wrong, name, **fields):
        content, path = visible_transcripts(team, percent_wrong), API.replace("/t/", "/v/") + "submissions/"
        return client.send(content, path, name=f"name-of-{name}", **fields).json()["id"]

    apply(1, 2999)
    scene.apply_text(DRAFT)
    scene.apply_text(ANOTHER)
    lab.act(TEAM, "invite", username="mate")
    mate.act(TEAM, "accept", invitation=Invitation.objects.get().id)
    lab.act(TEAM, "invite", username="applicant")
    applicant.act(TEAM, "register", note="note-of-applicant")
    values = {"blind": send(lab, "lab", 61, "blind")}
    send(rival, "rival", 67, "rivals-blind")
    values["v_blind"] = send_visible(lab, "lab", 71, "blind")
    work()

    apply(1, 2020)
    values |= {
        "best": send(lab, "lab", 23, "best"),
        "non_best": send(lab, "lab", 41, "non-best"),
        "private": send(lab, "lab", 11, "private", visibility="private"),
        "withdrawn": send(lab, "lab", 17, "withdrawn"),
        "anonymous": send(masked, "masked", 29, "anonymous", visibility="anonymous"),
        "rivals": send(rival, "rival", 35, "rivals"),
        "v_best": send_visible(lab, "lab", 76, "best", training_condition="open"),
        "v_private": send_visible(lab, "lab", 55, "private", visibility="private", training_condition="open"),
        "v_rivals": send_visible(rival, "rival", 77, "rivals"),
    }
    bundle = packed(write_bundle(scene.folder / "bundle", PRINTS)).read_bytes()
    to_run = API.replace("/t/", "/b/") + "submissions/"
    values["trial"] = lab.send(bundle, to_run, "model.zip", trial=True).json()["id"]
    values["bundle"] = lab.send(bundle, to_run, "model.zip").json()["id"]
    work()
    lab.post(f"/api/v1/submissions/{values['withdrawn']}/withdraw/")
    lab.change(values["best"], final=True)
    chair.act(f"/submissions/{values['blind']}/", "disqualify", reason="Late.")
    chair.act(f"/submissions/{values['blind']}/", "reinstate")
    chair.act(DESK, "notice", en="Mind the deadline.")

    apply(2, 2020)
    work()
    apply(3, 2020)
    values["failed"] = send(lab, "lab", 47, "failed")
    _claim(values["failed"]).abandon("failed", "service", GAVE_UP)
    for name in ("best", "non_best", "private", "withdrawn", "anonymous"):
        work_on(_claim(values[name]))
    values["queued"] = send(lab, "lab", 53, "queued")
    states = Board.objects.filter(track__slug="t", round__slug="dev").values_list("state", flat=True)
    assert list(states) == ["superseded", "current", "building"]

    asset = (scene.folder / "set/manifest.jsonl").read_bytes()
    asset_hash = chair.send(asset, "/api/v1/assets/", "manifest.jsonl", name="name-of-asset").json()["sha256"]
    chunk = transcripts("lab", 59)
    checksum = hashlib.sha256(chunk).hexdigest()
    begun = mate.post(API + "uploads/", announcement(chunk, "name-of-unfinished.tsv"), "application/json")
    upload = begun.json()["id"]
    stored = mate.put(f"/api/v1/uploads/{upload}/?offset=0&sha256={checksum}", chunk)
    assert stored.json()["received"] == len(chunk)

    uid, token = reset_path(User.objects.get(username="mate")).split("/")[-3:-1]
    definition = deepcopy(Challenge.objects.get(slug="c").definition.values) | {"title": "Another title"}
    values |= {
        "asset": asset,
        "asset_hash": asset_hash,
        "borrowing": {"tracks": [{"slug": "t", "protocol": "lrs2-id", "test_set": f"sha256:{asset_hash}"}]},
        "chunk": chunk,
        "checksum": checksum,
        "upload": upload,
        "definition": definition,
        "team": Team.objects.get(name="lab").id,
        "invitation": Invitation.objects.get().id,
        "applicant": applicant.user.id,
        "member": lab.user.id,
        "closed_round": Round.objects.get(slug="blind").id,
        "board": Board.objects.get(track__slug="t", round__slug="dev", version=3).id,
        "api_token": mate.user.tokens.get().id,
        "uid": uid,
        "reset_token": token,
        "mail_token": signing.dumps([mate.user.id, "new@example.org"], salt=SALT),
    }
    clients = {STRANGER: Client(), RIVAL: rival, TEAMMATE: mate, OTHER: other, ORGANIZER: chair}
    return clients, values


def secret_scores():
    """For each spelling of a hidden score, its kinds. Any that a shown score or a paper has is left out."""
    kinds = defaultdict(set)
    for aggregate, kind in _aggregates():
        for key, value in aggregate.scores.items():
            if key in ("wer", "wer_speaker_mean") and value and value % 1:
                is_solvable = key == "wer_speaker_mean" and _has_small_speaker(aggregate.view)
                for spelling in (repr(value), f"{value:.2f}"):
                    kinds[spelling].add("a mean that solves for a withheld group" if is_solvable else kind)
        for end in aggregate.intervals.get("wer", ()):
            if end % 1:
                kinds[f"{end:.2f}"].add(_kind_of_interval(aggregate, kind))
    for _, scores in (row for table in TABLES for row in table.rows):
        for printed in filter(None, scores.values()):
            kinds[f"{printed:.2f}"].add(None)
    return {spelling: found for spelling, found in kinds.items() if None not in found}


def change_what_is_hidden_from(viewer):
    """Turns every hidden order round, as other uploads would have."""

    def is_hidden(kind):
        return kind and viewer not in SCORES_AND_READERS[kind]

    for aggregate, kind in _aggregates():
        if is_hidden(_kind_of_interval(aggregate, kind)) and aggregate.intervals:
            aggregate.intervals = {"wer": [1.5, 2.5]}
            aggregate.unit_sums = np.zeros(aggregate.view.units).tobytes()
            aggregate.save(update_fields=["intervals", "unit_sums"])
        if not aggregate.view.grouping:
            _change_utterances(aggregate, is_hidden(kind))
        if is_hidden(kind):
            change = (lambda value: value + 1) if kind == "a non-best entry" else (lambda v: 1 / (1 + v))
            aggregate.scores = {key: value and change(abs(value)) for key, value in aggregate.scores.items()}
            aggregate.sort_value = change(aggregate.sort_value)
            aggregate.save(update_fields=["scores", "sort_value"])
    for board, team in set(Aggregate.objects.values_list("view__board", "team")):
        restand(Board.objects.get(id=board), team)
    Run.objects.exclude(evaluation__split="sample").update(log="Another log")
    caches["derived"].clear()


def _change_utterances(aggregate, is_hidden):
    """Comparisons read these. In a split that is shown, errors move between the withheld speakers."""
    evaluation, view = aggregate.evaluation, aggregate.view
    test_set = load_split(view.board.test_set.sha256, evaluation.split)
    rows, speakers = list(test_set.rows_in(view.split)), test_set.column("speaker")
    shard = evaluation.shards.exclude(tallies=None).get()
    tallies = unpack_tallies([bytes(shard.tallies)])
    if is_hidden:
        tallies["substitutions"][rows] += evaluation.id
    elif _has_small_speaker(view):
        tallies["substitutions"][[speakers.index("b"), speakers.index("c")]] += [
            evaluation.id,
            -evaluation.id,
        ]
    Shard.objects.filter(id=shard.id).update(tallies=pack_tallies(tallies))


def _has_small_speaker(view):
    return view.split == "public" and view.board.track.slug == "t"


def _kind_of_interval(aggregate, kind):
    return "an interval over a small speaker" if _has_small_speaker(aggregate.view) else kind


def _aggregates():
    """Each, with its kind of secret. This does not ask the product's rule, which is under test."""
    related = ("view__board__round", "view__board__track", "submission", "evaluation")
    for aggregate in Aggregate.objects.select_related(*related):
        view, name = aggregate.view, aggregate.submission.name.removeprefix("name-of-")
        if view.split == "private":
            kind = "a superseded private split" if view.board.state == "superseded" else "the private split"
        elif view.board.round.slug == "blind":
            kind = "a blind round"
        elif view.group in HIDDEN_GROUPS:
            kind = "a withheld group"
        elif view.board.state == "building":
            kind = "a board that is building"
        else:
            kind = f"a {name} entry" if name in ("private", "withdrawn", "non-best") else None
        yield aggregate, kind


def _claim(submission_id):
    submission = Submission.objects.get(id=submission_id)
    return Lease.claim(Shard.objects.get(state="queued", evaluation__submission=submission).id)
