"""Starts a Celery worker on one queue."""

import os
import sys
import warnings
from pathlib import Path

from celery.exceptions import SecurityWarning
from kombu.transport import sqlalchemy

from leaderboard.broker import app
from workers.presence import reporting
from workers.stopping import heed_stop_signals, is_stopping

# How long the embedded broker's workers sleep between looks. Only transcripts are quick enough to notice.
POLL_SECONDS = {"short": 0.05, "cpu": 0.5, "gpu": 0.5}
# So that pages and transcripts stay quick while audio fills every core.
NICENESS_OF_LONG_WORK = 10


def run_worker(queue: str, alive_file: Path | None) -> None:
    # As a transport option, kombu would pass it on to SQLAlchemy, which raises.
    sqlalchemy.Transport.polling_interval = POLL_SECONDS[queue]
    if queue != "short":
        os.nice(NICENESS_OF_LONG_WORK)
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    # Celery's warning is eight lines a worker, and names an option that avboard does not have.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    heed_stop_signals()
    app.conf.update(imports=["workers.tasks"])
    worker = app.Worker(
        queues=[queue],
        # Prefork's children cannot start process pools of their own.
        pool_cls="solo",
        concurrency=1,
        hostname=f"{queue}-{os.getpid()}@avboard",
        quiet=True,
        loglevel="WARNING",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    with reporting(queue, alive_file):
        worker.start()
    # Celery returns from a crash too, and a service manager restarts only what has failed.
    sys.exit(not is_stopping())
