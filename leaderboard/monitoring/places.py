"""Lets a web process have many threads but few at work, each with one of a few database connections.

A request gives up its place while its body arrives and while its reply leaves, so a slow client holds only
a thread. Django's own pool is for Postgres alone, and waits out its timeout while the database is away.
"""

import time
from collections.abc import Callable, Iterable
from functools import partial
from queue import LifoQueue
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

ARRIVAL = "avboard.arrival"


class Places:
    def __init__(self, application: WSGIApplication, count: int) -> None:
        self.application = application
        self.free: LifoQueue[BaseDatabaseWrapper] = LifoQueue()
        for _ in range(count):
            unopened = connections.create_connection(DEFAULT_DB_ALIAS)
            unopened.inc_thread_sharing()
            self.free.put(unopened)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ[ARRIVAL], place = time.monotonic(), _Place(self.free)
        environ["wsgi.input"] = _Body(environ, place)
        place.take()
        try:
            return self.application(environ, start_response)
        finally:
            place.leave()


class _Place:
    """Without it, a query opens a connection of the thread's own, which the server closes afterwards."""

    def __init__(self, free: LifoQueue[BaseDatabaseWrapper]) -> None:
        self.free = free
        self.held: BaseDatabaseWrapper | None = None

    def take(self) -> None:
        if not self.held and not _in_transaction():
            connections.close_all()
            connections[DEFAULT_DB_ALIAS] = self.held = self.free.get()
            self.held.close_if_unusable_or_obsolete()

    def leave(self) -> None:
        if self.held:
            del connections[DEFAULT_DB_ALIAS]
            self.free.put(self.held)
            self.held = None


class _Body:
    def __init__(self, environ: WSGIEnvironment, place: _Place) -> None:
        self.place, self.bytes_to_come = place, int(environ.get("CONTENT_LENGTH") or 0)
        stream = environ["wsgi.input"]
        self.read, self.readline = (
            partial(self._wait_for, stream.read),
            partial(self._wait_for, stream.readline),
        )

    def _wait_for(self, read: Callable[[int], bytes], size: int) -> bytes:
        if not _in_transaction():
            self.place.leave()
        data = b""
        try:
            data = read(size)
        finally:
            self.bytes_to_come -= len(data)
            if not (data and self.bytes_to_come):
                self.place.take()
        return data


def _in_transaction() -> bool:
    return any(connection.in_atomic_block for connection in connections.all(initialized_only=True))
