"""Repeats background work, whatever becomes of one round of it."""

import logging
from collections.abc import Callable
from threading import Event, Thread

from django.db import OperationalError, connection

from leaderboard.refusals import Unavailable

logger = logging.getLogger(__name__)


def succeeds(chore: Callable[[], object]) -> bool:
    try:
        chore()
    except (OperationalError, Unavailable) as error:
        logger.warning("A chore will be tried again: %s", error)
    except Exception:
        logger.exception("A chore failed, and will be tried again")
    else:
        return True
    finally:
        # A hundred workers' idle threads would use up the database's connections.
        connection.close()
    return False


def keep_doing(chore: Callable[[], object], seconds: float, stopped: Event) -> None:
    def repeat() -> None:
        while not stopped.wait(seconds):
            succeeds(chore)

    Thread(target=repeat, daemon=True).start()
