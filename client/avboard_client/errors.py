from collections.abc import Iterator
from contextlib import contextmanager


class Failure(Exception):
    """Ends the command with status 1. The text gives the cause and the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code


class Unreachable(Failure):
    """The server gave no answer of its own, and may be back soon."""


@contextmanager
def file_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        detail = f"Cannot {verb} {error.filename or 'a file'}: {error.strerror}. Check the path."
        raise Failure("unreadable", detail) from None
