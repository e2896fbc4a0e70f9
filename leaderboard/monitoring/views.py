"""What a health check and Prometheus ask for."""

import os
from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import resolve, reverse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from leaderboard.monitoring.gauges import InstallationGauges
from leaderboard.monitoring.models import RateWindow
from leaderboard.monitoring.traffic import THIS_PROCESS, Handler
from leaderboard.refusals import OUTAGES


def answer_probes(get_response: Handler) -> Handler:
    """Middleware, ahead of the checks on scheme and host: probes come over HTTP, to a container's address."""
    probes = {path: resolve(path) for path in map(reverse, ("health", "metrics"))}

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not (probe := probes.get(request.path)):
            return get_response(request)
        request.resolver_match = probe
        response: HttpResponse = probe.func(request)
        return response

    return middleware


@never_cache
def health(request: HttpRequest) -> JsonResponse:
    """Boards need only the database. A bucket or Redis that is away should not take them offline."""
    try:
        RateWindow.objects.exists()
    except OUTAGES:
        return JsonResponse({"status": "unavailable"}, status=HTTPStatus.SERVICE_UNAVAILABLE)
    return JsonResponse({"status": "ok"})


@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return HttpResponse(status=HTTPStatus.NOT_FOUND)
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        return HttpResponse(status=HTTPStatus.UNAUTHORIZED, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(InstallationGauges())
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(THIS_PROCESS)
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_PLAIN_0_0_4)
