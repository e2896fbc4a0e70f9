"""Fills an installation to one size, and times its features in this process. Each chart is drawn anew."""

import json
import os
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from django.conf import settings
from django.core.cache import caches
from django.db import connection, transaction
from django.db.models import Model
from django.test import Client

from benchmarks.corpora import AISHELL, LIBRISPEECH, damaged
from benchmarks.measuring import peak_of, seconds
from leaderboard import broker
from leaderboard.boards.models import Aggregate
from leaderboard.challenges.models import Round
from leaderboard.desk.actions import reveal
from leaderboard.files.keeping import delete_loose_files
from leaderboard.submissions.expiry import expire_files
from leaderboard.submissions.models import Evaluation, Shard, Submission
from leaderboard.teams.models import Membership
from leaderboard.uploads.expiry import expire_uploads
from tests.service.scene import API, DESK, OPEN_ROUND, ORGANIZED, TRACK, Entrant, Scene, close_round
from tests.support.data import as_tsv
from tests.support.formats import zipped
from workers.reaper import sweep
from workers.tasks import work_on_next

# Of LRS2-ID's ten speakers.
SPEAKER_SIZES = (45, 47, 130, 74, 7, 10, 10, 272, 49, 122)
SCORED_TEAMS, ENTRIES_EACH = 10, 3
SETTINGS = {
    "top": ORGANIZED,
    "track": "references_visible = true\nkeep_files_days = 1",
    "rounds": OPEN_ROUND + "submissions_per_day = 100",
}


class Feature(NamedTuple):
    name: str
    work: Callable[[], object]
    runs: int = 5


def main() -> None:
    case, size, folder = sys.argv[1:]
    times = {
        name: median(_uncached_seconds(action) for _ in range(runs))
        for name, action, runs in features(case, int(size), Scene(Path(folder)))
    }
    print(json.dumps([times, peak_of(os.getpid())]))


def _uncached_seconds(action: Callable[[], object]) -> float:
    caches["derived"].clear()
    return seconds(action)


def features(case: str, size: int, scene: Scene) -> Iterator[Feature]:
    settings.ALLOWED_HOSTS, settings.METRICS_TOKEN = ["testserver"], "secret"
    broker.prepare()
    chair = Entrant("chair", is_organizer=True)
    if case == "teams":
        return _of_teams(scene, chair, size)
    if case == "cdsd-tta":
        return _of_transcripts(scene, case, [f"{row % 8:02}" for row in range(size)])
    return _of_transcripts(scene, case, _lrs2_speakers(size))


def _of_transcripts(scene: Scene, protocol: str, speakers: list[str]) -> Iterator[Feature]:
    is_adapted = protocol == "cdsd-tta"
    source, separator, name = (AISHELL, "", "upload.zip") if is_adapted else (LIBRISPEECH, " ", "upload.tsv")
    corpora = [damaged(source, len(speakers), share, separator) for share in (0.4, 0.3)]
    manifest = [
        {"id": id_, "speaker": speaker, "text": text}
        for id_, speaker, text in zip(corpora[0].by_id, speakers, corpora[0].references, strict=True)
    ]
    yield Feature("Apply a challenge", partial(scene.apply, manifest, protocol=protocol, **SETTINGS), 1)
    worse, better = (as_tsv(corpus.by_id) for corpus in corpora)
    if is_adapted:
        worse, better = (
            zipped({"steps_0.tsv": first} | {f"steps_{count}.tsv": rest for count in (1, 3, 5, 10)})
            for first, rest in ((better, worse), (worse, better))
        )
    (scene.folder / name).write_bytes(better)
    ann, bob = Entrant("ann"), Entrant("bob")
    a, b = (lab.enter(upload, file_name=name)["id"] for lab, upload in ((ann, better), (bob, worse)))
    yield Feature("Upload to score", partial(bob.enter, worse, file_name=name), 3)
    charts = ("speakers", "steps", "reductions") if is_adapted else ("speakers",)
    yield _pages("Board page", ann, TRACK)
    yield _pages("Result page", ann, f"/results/{a}/")
    yield _pages("Comparison", ann, f"/compare/?entry={a},{b}")
    yield _pages("Charts", ann, TRACK + "charts/", *(f"{TRACK}charts/{chart}.svg" for chart in charts))
    yield _pages("Error analysis, first view", ann, f"/submissions/{a}/analysis/")._replace(runs=1)
    yield _pages("Error analysis, later views", ann, f"/submissions/{a}/analysis/")
    yield _pages("Inputs download", ann, API + "inputs/")


def _of_teams(scene: Scene, chair: Entrant, teams: int) -> Iterator[Feature]:
    speakers, rng = _lrs2_speakers(len(SPEAKER_SIZES)), random.Random(0)
    good, bad = (damaged(LIBRISPEECH, len(speakers), share, " ") for share in (0.1, 0.9))
    manifest = [
        {"id": id_, "speaker": speaker, "text": text, "split": "private" if speaker == "2" else "public"}
        for id_, speaker, text in zip(good.by_id, speakers, good.references, strict=True)
    ]

    def upload() -> dict[str, str]:
        skill, pairs = rng.random(), zip(good.by_id, good.hypotheses, bad.hypotheses, strict=True)
        return {id_: right if rng.random() < skill else wrong for id_, right, wrong in pairs}

    scene.apply(manifest, **SETTINGS)
    labs = [Entrant(f"lab{number}") for number in range(SCORED_TEAMS)]
    own, *_ = [lab.enter(upload())["id"] for lab in labs * ENTRIES_EACH]
    multiply_teams(teams // SCORED_TEAMS)
    _update_statistics()
    lab = labs[0]
    yield _pages("Home and challenge pages", lab, "/", "/challenges/c/")
    yield _pages("Board page", lab, TRACK)
    yield _pages("Board page, sorted", lab, TRACK + "?sort=-deletions&page=2")
    yield _pages("Board page of a speaker, filtered", lab, TRACK + "?speaker=1&entry_kind=outputs")
    yield _pages("Board in the API", lab, API + "board/")
    yield _pages("Charts", lab, *(f"{TRACK}charts/{name}" for name in ("", "speakers.svg", "record.svg")))
    yield _pages("Export page", lab, TRACK + "export/")
    for suffix in ("csv", "json", "tex"):
        yield _pages(f"Export as .{suffix}", lab, f"{TRACK}export.{suffix}")
    yield _pages("Own submissions", lab, "/submissions/", "/api/v1/submissions/")
    yield _pages("Submission and result pages", lab, f"/submissions/{own}/", f"/results/{own}/")
    desk = ("", "submissions/", "submissions/?show=failed", "submissions/?search=7", "entrants/", "audit/")
    yield _pages("Six pages of the desk", chair, *(DESK + page for page in desk))
    yield _pages("/metrics", Client(headers={"Authorization": "Bearer secret"}), "/metrics/")
    yield Feature("Upload to score", lambda: lab.enter(upload()))
    chores = (sweep, expire_files, expire_uploads, delete_loose_files)
    yield Feature("The reaper's chores", lambda: [chore() for chore in chores])
    corrected = [manifest[0] | {"text": "corrected"}, *manifest[1:]]
    yield Feature("Begin a re-score", partial(scene.apply, corrected, rescore=True, **SETTINGS), 1)
    _update_statistics()
    yield Feature("Re-score one entry", partial(work_on_next, "short"), 21)
    yield Feature("Upload to score during it", lambda: (lab.send(upload()), work_on_next("short")))
    close_round()
    yield Feature("Reveal", partial(reveal, chair.user, Round.objects.get()), 1)


def _lrs2_speakers(count: int) -> list[str]:
    return [str(n) for n in range(count) for _ in range(SPEAKER_SIZES[n % len(SPEAKER_SIZES)])]


def _pages(name: str, client: Client, *paths: str) -> Feature:
    def fetch() -> None:
        for path in paths:
            reply = client.get(path)
            assert reply.status_code == 200, path
            reply.getvalue()

    return Feature(name, fetch)


@transaction.atomic
def multiply_teams(times: int) -> None:
    """Copies each team with its entries' rows, since scoring thousands would take minutes."""
    members = list(Membership.objects.select_related("user", "team"))
    submissions = list(Submission.objects.exclude(team=None))
    evaluations = list(Evaluation.objects.filter(submission__in=submissions))
    shards, aggregates = (list(m.objects.filter(evaluation__in=evaluations)) for m in (Shard, Aggregate))
    for number in range(1, times):
        user = _copies([m.user for m in members], username=f"{{}}-{number}".format)
        team = _copies([m.team for m in members], name=f"{{}}-{number}".format)
        _copies(members, user_id=user, team_id=team)
        submission = _copies(submissions, team_id=team, uploader_id=user)
        evaluation = _copies(evaluations, submission_id=submission)
        _copies(shards, evaluation_id=evaluation)
        _copies(aggregates, evaluation_id=evaluation, submission_id=submission, team_id=team)


def _update_statistics() -> None:
    """As Postgres does by itself within a minute of many new rows."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")


def _copies(rows: Sequence[Model], **changes: Callable[[object], object]) -> Callable[[object], object]:
    """Gives the id of a row's copy."""
    made = list(map(copy, rows))
    for row in made:
        vars(row).update({field: change(getattr(row, field)) for field, change in changes.items()}, id=None)
        row._state.fields_cache = {}
    type(made[0])._base_manager.bulk_create(made)
    return {row.pk: new.pk for row, new in zip(rows, made, strict=True)}.get
