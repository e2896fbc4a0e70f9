"""gunicorn, on a socket that is already bound."""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from functools import partial
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connections
from gunicorn.app.base import BaseApplication

from leaderboard.monitoring.places import Places

# Most of them wait for a slow client, or for a place.
THREADS = 128
# In each process: the requests at work, and so the database connections.
PLACES = 12
# Longer than proxies and clients keep an idle connection, or they send on one that is just being closed.
KEEP_ALIVE_SECONDS = 130
GRACE_SECONDS = 25
# gunicorn has no limit on this, so a connection that drops without a word would hold a thread for good.
SILENCE_SECONDS = 120
# gunicorn's heartbeats and the request counts must not depend on a disk that may be full.
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, socket_descriptor: int) -> None:
        self.socket_descriptor = socket_descriptor
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.socket_descriptor}",
            "workers": settings.WEB_PROCESSES,
            "threads": THREADS,
            "keepalive": KEEP_ALIVE_SECONDS,
            "preload_app": True,
            "loglevel": "warning",
            "graceful_timeout": GRACE_SECONDS,
            "worker_tmp_dir": IN_MEMORY,
            "control_socket_disable": True,
            "post_request": lambda _worker, _request: connections.close_all(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        if settings.METRICS_TOKEN:
            self._share_request_counts()
        own_log = logging.getLogger("gunicorn.error")
        own_log.handlers, own_log.propagate = [], True
        # Its middleware imports every view, once, before the processes fork.
        return Places(partial(_guarded, get_wsgi_application()), PLACES)

    def _share_request_counts(self) -> None:
        """prometheus-client looks for this folder when it is first imported."""
        folder = tempfile.mkdtemp(prefix="avboard-metrics-", dir=IN_MEMORY)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        self.cfg.set("on_exit", lambda _server: shutil.rmtree(folder, ignore_errors=True))


def _guarded(application: WSGIApplication, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
    environ["gunicorn.socket"].settimeout(SILENCE_SECONDS)
    # Django decodes with any codec that a request names. Some raise, and UTF-7 spells half surrogates.
    if "CONTENT_TYPE" in environ:
        environ["CONTENT_TYPE"] = re.sub(r"(?i);(?!\s*boundary=)[^;]*", "", environ["CONTENT_TYPE"])
    return application(environ, start)
