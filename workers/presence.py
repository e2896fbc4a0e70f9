"""A worker's report of itself: that it is alive, and whether it can confine bundles."""

import logging
import os
import socket
import time
from datetime import timedelta
from functools import cache
from pathlib import Path
from threading import Thread

from django.conf import settings
from django.db import Error, connection
from django.db.models.functions import Now

from evaluator.cache import cache_root
from evaluator.messages import Message
from evaluator.protocols.base import RUNNING
from leaderboard.locations import PACKAGE
from leaderboard.submissions.fleet import silence
from leaderboard.submissions.models import Worker

FORGOTTEN_AFTER = timedelta(days=1)

logger = logging.getLogger(__name__)


def hidden_folders() -> list[Path]:
    """The package holds the demo's references."""
    return [settings.DATA_DIR, Path(settings.MEDIA_ROOT), cache_root() / "references", PACKAGE]


@cache
def sandbox_fault() -> Message | None:
    from evaluator.checkpoints.canary import why_unconfined

    return why_unconfined(hidden_folders())


def report(queue: str) -> None:
    fault = sandbox_fault() if queue == RUNNING.queue else None
    values = {"queue": queue, "seen_at": Now(), "sandbox_fault": fault.to_json() if fault else None}
    Worker.objects.update_or_create(name=_name(queue), defaults=values)


def report_stop(queue: str) -> None:
    """Its row stays, since what it found out about the sandbox holds until another worker reports."""
    Worker.objects.filter(name=_name(queue)).update(seen_at=Now() - silence())


def _name(queue: str) -> str:
    return f"{queue}-{os.getpid()}@{socket.gethostname()}"


def keep_reporting(queue: str) -> None:
    def repeat() -> None:
        while True:
            time.sleep(settings.LEASE_SECONDS)
            try:
                report(queue)
            except Error as error:
                logger.warning("The worker could not report: %s", error)
            finally:
                connection.close()

    if queue == RUNNING.queue and (fault := sandbox_fault()):
        logger.warning("This worker runs no bundles. %s", fault)
    Worker.objects.filter(seen_at__lt=Now() - FORGOTTEN_AFTER).delete()
    report(queue)
    Thread(target=repeat, daemon=True).start()
