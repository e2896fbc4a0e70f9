"""A worker that is told to stop finishes a short job, and leaves a long one to the others."""

import signal
import threading
from time import monotonic
from typing import NoReturn

from celery.signals import worker_shutting_down

# With a heartbeat's delay, this stays under the 10 s that Docker allows.
FINISHING_SECONDS = 3

# Plain values, since a signal handler must take no lock.
_asked_at: list[float] = []


class Interrupted(BaseException):
    """No handler of a job's errors may take it for one."""


def heed_stop_signals() -> None:
    worker_shutting_down.connect(lambda **_: _asked_at.append(monotonic()), weak=False)
    signal.signal(signal.SIGUSR2, _raise_interrupted)


def is_stopping() -> bool:
    return bool(_asked_at)


def is_overdue() -> bool:
    return is_stopping() and monotonic() - _asked_at[0] > FINISHING_SECONDS


def interrupt_work() -> None:
    """From another thread. The job may be waiting minutes for a bundle's answer."""
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)


def _raise_interrupted(*_: object) -> NoReturn:
    raise Interrupted
