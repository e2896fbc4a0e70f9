"""Each check says what is so, and for what is wrong, the remedy."""

import os
from collections import Counter
from datetime import timedelta
from importlib.util import find_spec
from urllib.parse import urlsplit
from uuid import uuid4

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.mail import get_connection
from django.db import connection
from django.db.models.functions import Now

from evaluator.checkpoints.runtimes import runtime_names
from evaluator.judges import judge_identity, judge_unavailable
from leaderboard import broker
from leaderboard.challenges.models import Board
from leaderboard.challenges.testsets import files_of_test_set
from leaderboard.files.copies import stored_under
from leaderboard.files.keeping import names_in_use
from leaderboard.files.models import Hold
from leaderboard.files.ownership import TEST_SETS, require_own_storage
from leaderboard.installation import migrator, reach_database
from leaderboard.refusals import Unavailable
from leaderboard.submissions.fleet import REAPER, live_workers
from leaderboard.submissions.models import Fault, Shard, Status, Submission
from leaderboard.uploads.incoming import free_bytes
from workers.doctor.findings import Verdicts
from workers.presence import sandbox_fault

# One for RealSSA-Sim.
AUDIO_UPLOAD_BYTES = 1.35e9
UPLOADS_WORTH_OF_ROOM = 10
EXTRAS = {"models": "torch", "pesq": "pesq", "datasets": "pyroomacoustics", "baselines": "accelerate"}


def _settings() -> Verdicts:
    yield "ok", f"The data folder is {settings.DATA_DIR}."
    if settings.PUBLIC_URL and urlsplit(settings.PUBLIC_URL).scheme != "https":
        yield "warning", "Passwords and tokens travel unencrypted. Give AVBOARD_PUBLIC_URL an https address."
    if os.geteuid() == 0:
        yield "warning", "This is root. Run the service as an ordinary user."


def _database() -> Verdicts:
    reach_database()
    executor = migrator()
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        yield "warning", "Its tables are absent or an older version's. Starting the service migrates them."
    else:
        yield "ok", f"{connection.display_name} answers."


def _broker() -> Verdicts:
    broker.prepare()
    yield "ok", "Redis answers." if settings.REDIS_URL else "It is embedded, for this machine's workers only."


def _disk() -> Verdicts:
    if (free := free_bytes()) <= 0:
        yield "error", "Uploads are refused. Free some space, or lower AVBOARD_MIN_FREE_MB."
    else:
        room = f"{free / 1e9:,.1f} GB are free above the floor."
        if free < UPLOADS_WORTH_OF_ROOM * AUDIO_UPLOAD_BYTES:
            yield "warning", f"{room} One audio upload can take 1.35 GB."
        else:
            yield "ok", room


def _storage() -> Verdicts:
    place = f"The bucket {settings.BUCKET}" if settings.BUCKET else "The data folder"
    try:
        name = default_storage.save(f"incoming/doctor-{uuid4().hex}", ContentFile(b"avboard"))
        with default_storage.open(name) as file:
            read = file.read()
        default_storage.delete(name)
        stored_under("incoming")
    except Unavailable as error:
        remedy = "Check AVBOARD_BUCKET and the AWS_ variables. The key must get, put, delete and list."
        yield "error", f"{place} failed ({error.__cause__}). {remedy}"
        return
    yield ("ok", f"{place} takes files.") if read == b"avboard" else ("error", f"{place} changed a file.")


def _sandbox() -> Verdicts:
    fault = sandbox_fault()
    yield ("warning", f"This machine can run no bundles. {fault}") if fault else ("ok", "It confines.")


def _extras() -> Verdicts:
    if absent := [extra for extra, package in EXTRAS.items() if not find_spec(package)]:
        yield "warning", f'Some are absent. For them, run in a clone: pip install ".[{",".join(absent)}]"'
    else:
        yield "ok", "All are installed."


def _stored_files() -> Verdicts:
    """That they are there. Reading them all is left to a backup."""
    require_own_storage()
    named = names_in_use()
    # One may have been deleted meanwhile.
    absent = (named - {*stored_under("uploads"), *stored_under("outputs")}) & names_in_use()
    for sha256 in set(Board.objects.values_list("test_set__sha256", flat=True)):
        absent |= files_of_test_set(sha256).keys() - set(stored_under(f"{TEST_SETS}/{sha256}"))
    if absent:
        remedy = "Run: avboard restore --files-only BACKUP"
        yield "error", f"Some are absent ({len(absent):,}), such as {min(absent)}. {remedy}"
    else:
        yield "ok", f"Every test set is there, and the {len(named):,} uploads and outputs."
    if hold := Hold.objects.filter(until__gt=Now()).first():
        yield (
            "warning",
            f"A backup is running, or was killed. No file is deleted until {hold.until:%H:%M} UTC.",
        )


def _workers() -> Verdicts:
    workers = list(live_workers())
    alive = Counter(worker.queue for worker in workers)
    if not workers:
        yield "warning", "Nothing is running. Start it with: avboard serve"
        return
    yield "ok", ", ".join(f"{name}: {count}" for name, count in sorted(alive.items())) + "."
    if not alive[REAPER]:
        yield "error", "No reaper is alive, so a dead worker's job is never done. Run: avboard reaper"
    for queue in (queue for queue in broker.QUEUES if not alive[queue]):
        waiting = Shard.objects.due().filter(queue=queue).count()
        detail = f"The queue {queue} has none, and {waiting:,} jobs wait. Run: avboard worker --queue {queue}"
        yield "error" if waiting else "warning", detail
    for worker in workers:
        yield from (("warning", f"{worker.name}: {fault}") for fault in worker.faults)
    recent = Submission.objects.filter(created_at__gt=Now() - timedelta(days=7))
    if failed := recent.filter(status=Status.FAILED, fault=Fault.SERVICE).count():
        yield (
            "warning",
            f"This week's submissions that failed on our side: {failed}. The desk can retry them.",
        )


def _tracks() -> Verdicts:
    """What a gpu worker on this machine would need."""
    boards = list(Board.objects.working().select_related("track"))
    judges = {
        (kind, b.plan.judges[kind], wanted) for b in boards for kind, wanted in b.plan.identities.items()
    }
    lacks = [
        f"A board needs the judge {wanted}. {fault or f'This machine has {judge_identity(kind, name)}.'}"
        for kind, name, wanted in sorted(judges)
        if (fault := judge_unavailable(kind, name)) or judge_identity(kind, name) != wanted
    ]
    runtimes = {name for board in boards if board.track.takes_bundles for name in board.track.rules.runtimes}
    lacks += [
        f"A track offers the runtime {name}. Build it with: avboard runtime add {name}"
        for name in sorted(runtimes - set(runtime_names()))
    ]
    yield from (("warning", lack) for lack in lacks)
    if not lacks:
        yield "ok", "This machine has every judge and runtime that they use."


def _mail() -> Verdicts:
    if not settings.SENDS_MAIL:
        yield "ok", "None is sent."
        return
    try:
        with get_connection():
            yield "ok", "The server answers."
    except OSError as error:
        yield "error", f"The server does not take mail: {error}. Check EMAIL_URL."


OF_THE_MACHINE = {
    "Settings": _settings,
    "Database": _database,
    "Broker": _broker,
    "Disk": _disk,
    "Storage": _storage,
    "Mail": _mail,
    "Sandbox": _sandbox,
    "Extras": _extras,
}
OF_THE_INSTALLATION = {"Stored files": _stored_files, "Workers": _workers, "Tracks": _tracks}
