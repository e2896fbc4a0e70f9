"""Follows a submission while the server scores it."""

import time
from itertools import count

from avboard_client.display.submissions import UNFINISHED
from avboard_client.errors import Failure, Unreachable
from avboard_client.progress import Meter
from avboard_client.server import Json, Server

FIRST_POLL_SECONDS = 0.05
LONGEST_POLL_SECONDS = 2
PATIENCE_SECONDS = 120


def wait_for(server: Server, id_: int, every_metric: bool) -> Json:
    """Rides out a restart of the server, which loses no submission."""
    answered_at = time.monotonic()
    with Meter("Queued") as meter:
        for polls in count(1):
            try:
                submission = server.submission(id_)
            except Unreachable as failure:
                if time.monotonic() - answered_at > PATIENCE_SECONDS:
                    raise Failure(failure.code, f"{failure} Later, run: avb status {id_}") from None
                meter.show_state("Reconnecting")
            else:
                is_filling_in = submission["status"] == "scored" and submission["pending"]
                if submission["status"] not in UNFINISHED and not (every_metric and is_filling_in):
                    break
                answered_at = time.monotonic()
                _show(submission, meter)
            time.sleep(min(polls * FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS))
    return submission


def _show(submission: Json, meter: Meter) -> None:
    if progress := submission["progress"]:
        meter.show_work(progress["label"], progress["done"], progress["total"], progress["seconds_left"])
    elif place := submission.get("queue_place"):
        meter.show_state(f"Queued, place {place:,}")
    elif submission["status"] == "scored":
        meter.show_state(f"Waiting for {', '.join(submission['pending'])}")
    else:
        meter.show_state(submission["status"].capitalize())
