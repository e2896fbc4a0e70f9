"""A worker's report of itself: that it is alive, and what keeps it from working."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from threading import Event

from django.conf import settings
from django.db.models.functions import Now
from django.utils.translation import gettext_noop

from evaluator.cache import cache_root
from evaluator.messages import Message, message
from evaluator.protocols.base import RUNNING
from evaluator.readers.audio_uploads import SPARED_BYTES
from leaderboard.files.ownership import owns_storage
from leaderboard.files.scratch import clear_scratch, has_room
from leaderboard.locations import PACKAGE
from leaderboard.refusals import Unavailable
from leaderboard.submissions.fleet import REAPER, silence
from leaderboard.submissions.models import Worker
from workers.chores import keep_doing, succeeds

FORGOTTEN_AFTER = timedelta(days=1)
DISK_FULL = message("disk_full", gettext_noop("A worker waits, because its disk is full."))
NO_STORAGE = message("no_storage", gettext_noop("A worker waits, because it cannot reach the stored files."))

logger = logging.getLogger(__name__)


def hidden_folders() -> list[Path]:
    """The package holds the demo's references."""
    return [settings.DATA_DIR, Path(settings.MEDIA_ROOT), cache_root() / "references", PACKAGE]


@cache
def sandbox_fault() -> Message | None:
    from evaluator.checkpoints.canary import why_unconfined

    return why_unconfined(hidden_folders())


def hindrance(queue: str) -> Message | None:
    """Why any job would fail here. Taking one would only use up its retries."""
    needed = SPARED_BYTES // 64 if queue == "short" else SPARED_BYTES
    if not has_room(needed):
        return DISK_FULL
    try:
        return None if owns_storage() else NO_STORAGE
    except Unavailable:
        return NO_STORAGE


def report(queue: str) -> None:
    faults = {
        "sandbox_fault": sandbox_fault() if queue == RUNNING.queue else None,
        "hindrance": None if queue == REAPER else hindrance(queue),
    }
    values = {field: fault and fault.to_json() for field, fault in faults.items()}
    Worker.objects.update_or_create(name=_name(queue), defaults=values | {"queue": queue, "seen_at": Now()})


@contextmanager
def reporting(queue: str, alive_file: Path | None) -> Iterator[None]:
    """Also keeps this machine's scratch space clear."""

    def report_and_touch() -> None:
        report(queue)
        if alive_file:
            alive_file.touch()

    if queue == RUNNING.queue and (fault := sandbox_fault()):
        logger.warning("This worker runs no bundles. %s", fault)
    Worker.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).delete()
    report_and_touch()
    stopped = Event()
    for chore in (report_and_touch, clear_scratch):
        keep_doing(chore, settings.LEASE_SECONDS, stopped)
    try:
        yield
    finally:
        stopped.set()
        # Its row stays, since what it found out about the sandbox holds until another worker reports.
        succeeds(partial(Worker.objects.filter(name=_name(queue)).update, seen_at=Now() - silence()))


def _name(queue: str) -> str:
    return f"{queue}-{os.getpid()}@{socket.gethostname()}"
