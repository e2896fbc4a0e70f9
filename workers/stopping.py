"""Whether this worker has been told to stop. Plain values, since a signal handler must take no lock."""

from time import monotonic

# With a heartbeat's delay, this stays under the 10 s that Docker allows.
FINISHING_SECONDS = 3

_asked_at: list[float] = []


def ask_to_stop(**_: object) -> None:
    _asked_at.append(monotonic())


def is_stopping() -> bool:
    return bool(_asked_at)


def is_overdue() -> bool:
    return is_stopping() and monotonic() - _asked_at[0] > FINISHING_SECONDS
