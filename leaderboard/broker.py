"""The Celery broker: Redis, or a second SQLite file. A message only says that a row is waiting."""

import logging
import os
import sqlite3
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from celery import Celery
from django.conf import settings
from django.utils.translation import gettext_noop
from filelock import FileLock
from kombu.exceptions import OperationalError

from leaderboard.locations import private_file
from leaderboard.refusals import Unavailable

QUEUES = ("short", "cpu", "gpu")
SCORE_SHARD = "avboard.score_shard"
SQLITE_TIMEOUT_SECONDS = 30
REDIS_OPTIONS = {
    "socket_connect_timeout": 2,
    # An upload waits up to three times this for a Redis that has frozen. It must exceed a worker's 1 s poll.
    "socket_timeout": 3,
    # Leases do that job. kombu's way needs Redis 6.2, and a write for each message that it reads.
    "ack_emulation": False,
}

logger = logging.getLogger(__name__)


def _open_embedded() -> sqlite3.Connection:
    """Its path stays out of the address, where kombu and SQLAlchemy would read a `;`, `?` or `%` in it."""
    path = private_file(settings.DATA_DIR / "broker.sqlite3")
    return sqlite3.connect(path, SQLITE_TIMEOUT_SECONDS, check_same_thread=False)


# They outrank the settings below, and would turn workers loose on another application's queues.
for _variable in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[_variable]

app = Celery("avboard")
app.conf.update(
    broker_url=settings.REDIS_URL or "sqla+sqlite:///embedded",
    broker_transport_options=REDIS_OPTIONS if settings.REDIS_URL else {"creator": _open_embedded},
    # kombu would accept any certificate.
    broker_use_ssl=settings.REDIS_URL.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    # A Redis that is out of disk or memory, or has become a replica, answers with such errors.
    broker_channel_error_retry=True,
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    task_ignore_result=True,
    # With a limit, one acknowledgement lost to a restart of Redis leaves a worker deaf for good. Without, the
    # solo pool still takes one message at a time.
    worker_prefetch_multiplier=0,
    # It touches only late acknowledgements, which are off, and spares a warning.
    worker_cancel_long_running_tasks_on_connection_loss=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
)


def prepare() -> None:
    """Creates the embedded broker's tables, which processes would otherwise race to do, or reaches Redis."""
    with FileLock(settings.DATA_DIR / "broker.lock"), _channel() as channel:
        _run_on_embedded("PRAGMA journal_mode=WAL")
        for queue in QUEUES:
            app.amqp.queues[queue](channel).declare()


def announce(shard_id: int, queue: str) -> bool:
    try:
        app.send_task(SCORE_SHARD, args=[shard_id], queue=queue)
    except OperationalError as error:
        logger.warning("Could not announce shard %s, so the reaper will: %s", shard_id, error)
        return False
    return True


def unread(queue: str) -> int:
    with _channel() as channel:
        return int(channel.queue_declare(queue).message_count)


def prune() -> None:
    """kombu's SQLAlchemy transport only hides the messages that it has delivered."""
    _run_on_embedded("DELETE FROM kombu_message WHERE NOT visible")


@contextmanager
def _channel() -> Iterator[Any]:
    with app.connection_for_write() as connection:
        errors: Any = (OperationalError, *connection.connection_errors, *connection.channel_errors)
        try:
            channel: Any = connection.ensure_connection(max_retries=0).default_channel
            yield channel
        except errors as error:
            if not settings.REDIS_URL:
                raise
            template = gettext_noop("Cannot reach Redis: %(reason)s Check REDIS_URL, and that it is running.")
            raise Unavailable("broker", template, reason=f"{error}".rstrip(".") + ".") from None
        if not settings.REDIS_URL:
            # kombu leaves it open, and SQLite's connections must not cross the web server's fork.
            channel.session.close()
            channel.session.get_bind().dispose()


def _run_on_embedded(statement: str) -> None:
    if not settings.REDIS_URL:
        with closing(_open_embedded()) as database, database:
            database.execute(statement)
