"""Puts `avboard serve` together."""

import socket
import sys
from datetime import datetime
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from threading import Thread

from django.db import connection
from django.utils import timezone

from avboard.announcements import print_welcome
from evaluator.messages import Refusal, gettext_noop
from evaluator.protocols.base import RUNNING
from leaderboard import broker, demo
from leaderboard.submissions.models import Worker
from workers.reaper import run_reaper
from workers.supervisor import Child, Supervisor

HOST = "127.0.0.1"
# -P keeps the current folder's packages from shadowing ours.
AVBOARD = (sys.executable, "-P", "-m", "avboard")


def run_service(port: int, with_demo: bool, with_workers: bool) -> None:
    listener = listen(HOST, port)
    broker.prepare()
    started_at = timezone.now()
    descriptor = listener.fileno()
    children = [Child("web server", [*AVBOARD, "web", "--descriptor", str(descriptor)], [descriptor])]
    for queue in broker.QUEUES if with_workers else ():
        children.append(Child(f"{queue} worker", [*AVBOARD, "worker", "--queue", queue, "--supervised"]))

    with listener, Supervisor(children) as supervisor:
        Thread(target=run_reaper, args=[supervisor.stopped], daemon=True).start()
        if with_demo:
            print("Loading the demo. A first start fetches its judges and scores its entries.", flush=True)
        guest = demo.load_demo() if with_demo else None
        port = listener.getsockname()[1]
        while not (_answers(port) and (not with_workers or _workers_are_ready(started_at, with_demo))):
            if not supervisor.watch(0.1):
                return
        connection.close()
        print_welcome(f"http://{HOST}:{port}", guest)
        while supervisor.watch():
            pass


def _workers_are_ready(since: datetime, with_demo: bool) -> bool:
    """Until the gpu worker has reported, it is not known whether bundles can be taken."""
    has_reported = Worker.objects.filter(queue=RUNNING.queue, seen_at__gte=since).exists()
    return has_reported and (not with_demo or demo.is_scored())


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), backlog=2048)
    except OSError as error:
        template = gettext_noop("Cannot listen on port %(port)s: %(reason)s. Choose another with --port.")
        raise Refusal(
            "port", template, port=str(port), reason=str(error.strerror).partition(" (")[0]
        ) from None


def _answers(port: int) -> bool:
    web = HTTPConnection(HOST, port, timeout=1)
    try:
        web.request("GET", "/health/")
        return web.getresponse().status == HTTPStatus.OK
    except (HTTPException, OSError):
        return False
    finally:
        web.close()
