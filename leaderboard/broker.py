"""The Celery broker: Redis, or a second SQLite file. A message only says that a row is waiting."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from celery import Celery
from django.conf import settings
from django.utils.translation import gettext_noop
from filelock import FileLock
from kombu.exceptions import OperationalError

from evaluator.messages import Refusal
from leaderboard.locations import private_file

QUEUES = ("short", "cpu", "gpu")
SCORE_SHARD = "avboard.score_shard"
SQLITE_TIMEOUT_SECONDS = 30
REDIS_TIMEOUT_SECONDS = 2

logger = logging.getLogger(__name__)


def _embedded_path() -> Path:
    return private_file(settings.DATA_DIR / "broker.sqlite3")


app = Celery("avboard")
app.conf.update(
    broker_url=settings.REDIS_URL or f"sqla+sqlite:///{_embedded_path()}",
    broker_transport_options=(
        {"socket_connect_timeout": REDIS_TIMEOUT_SECONDS, "socket_timeout": 5 * REDIS_TIMEOUT_SECONDS}
        if settings.REDIS_URL
        else {"connect_args": {"timeout": SQLITE_TIMEOUT_SECONDS}}
    ),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    task_ignore_result=True,
    # With late acknowledgement, Redis hands out again a task that is still running. Leases do that job.
    task_acks_late=False,
    # With a limit, one acknowledgement lost to a restart of Redis leaves a worker deaf for good. Without, the
    # solo pool still takes one message at a time.
    worker_prefetch_multiplier=0,
    # It touches only late acknowledgements, and spares a warning.
    worker_cancel_long_running_tasks_on_connection_loss=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
)


def prepare() -> None:
    """Creates the embedded broker's tables, which processes would otherwise race to do, or reaches Redis."""
    try:
        with FileLock(settings.DATA_DIR / "broker.lock"), app.connection_for_write() as connection:
            _run_on_embedded("PRAGMA journal_mode=WAL")
            connection.ensure_connection(max_retries=0)
            for queue in QUEUES:
                app.amqp.queues[queue](connection.default_channel).declare()
    except OperationalError as error:
        template = gettext_noop("Cannot reach Redis: %(reason)s Check REDIS_URL, and that it is running.")
        raise Refusal("broker", template, reason=str(error)) from None


def announce(shard_id: int, queue: str) -> bool:
    try:
        app.send_task(SCORE_SHARD, args=[shard_id], queue=queue)
    except OperationalError as error:
        logger.warning("Could not announce shard %s, so the reaper will: %s", shard_id, error)
        return False
    return True


def prune() -> None:
    """kombu's SQLAlchemy transport only hides the messages that it has delivered."""
    _run_on_embedded("DELETE FROM kombu_message WHERE NOT visible")


def _run_on_embedded(statement: str) -> None:
    if settings.REDIS_URL:
        return
    with closing(sqlite3.connect(_embedded_path(), SQLITE_TIMEOUT_SECONDS, isolation_level=None)) as database:
        database.execute(statement)
