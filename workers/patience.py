"""Lets finished work outlast a restart of the database."""

import time
from collections.abc import Callable
from typing import TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from workers.leases import heartbeat_seconds
from workers.stopping import is_overdue

LEASES_OF_PATIENCE = 40

Done = TypeVar("Done")


def patiently(write: Callable[[], Done]) -> Done:
    """`write` must be safe to repeat: a try can go through and still raise."""
    deadline = time.monotonic() + LEASES_OF_PATIENCE * settings.LEASE_SECONDS
    while True:
        try:
            return write()
        except (InterfaceError, OperationalError):
            if is_overdue() or time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(heartbeat_seconds())
