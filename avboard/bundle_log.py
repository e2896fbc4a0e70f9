import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evaluator.messages import Refusal

LOG_LINES_ON_FAILURE = 40


@contextmanager
def showing_log(is_asked_for: bool) -> Iterator[Callable[[str], object]]:
    """Unasked, only the end of a bundle's log is shown, and only if it failed."""
    lines: list[str] = []
    try:
        yield lambda log: lines.extend(log.splitlines(keepends=True))
    except Refusal:
        sys.stderr.writelines(lines if is_asked_for else lines[-LOG_LINES_ON_FAILURE:])
        raise
    sys.stderr.writelines(lines if is_asked_for else ())
