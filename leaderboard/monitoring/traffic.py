"""Counts, times and logs each request."""

import logging
import time
from collections.abc import Callable
from http import HTTPMethod

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from prometheus_client import CollectorRegistry, Counter, Histogram

from evaluator.messages import printable
from leaderboard.accounts.limiting import address_of
from leaderboard.monitoring.logs import REQUESTS, without_secrets
from leaderboard.monitoring.places import ARRIVAL

Handler = Callable[[HttpRequest], HttpResponseBase]

LONGEST_PATH = 300
BUCKET_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

THIS_PROCESS = CollectorRegistry()
COUNTS = Counter("avboard_requests", "Requests.", ["route", "method", "status"], registry=THIS_PROCESS)
DURATIONS = Histogram(
    "avboard_request_seconds",
    "From a request's arrival until its reply begins.",
    ["route"],
    buckets=BUCKET_SECONDS,
    registry=THIS_PROCESS,
)

logger = logging.getLogger(REQUESTS)


def observe(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        arrival = request.META.get(ARRIVAL) or time.monotonic()
        response = get_response(request)
        seconds = time.monotonic() - arrival
        # Labels come from fixed sets, or a stranger could make up series without end.
        route = request.resolver_match.view_name if request.resolver_match else "other"
        method = request.method if request.method in HTTPMethod.__members__ else "other"
        if settings.METRICS_TOKEN:
            COUNTS.labels(route, method, response.status_code).inc()
            DURATIONS.labels(route).observe(seconds)
        if logger.isEnabledFor(logging.INFO):
            fields = {
                "method": method,
                "path": without_secrets(printable(request.path[:LONGEST_PATH])),
                "status": response.status_code,
                "ms": round(1000 * seconds, 1),
                "route": route,
                "address": address_of(request),
            }
            logger.info("%(method)s %(path)s %(status)s in %(ms)s ms for %(address)s", fields, extra=fields)
        return response

    return middleware
