"""The installation's state, as Prometheus metrics. It names no score, team or challenge."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from leaderboard.broker import QUEUES
from leaderboard.refusals import OUTAGES
from leaderboard.submissions.fleet import REAPER, live_workers
from leaderboard.submissions.models import UNFINISHED, Fault, Shard, ShardState, Status, Submission


class InstallationGauges(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        free = shutil.disk_usage(settings.DATA_DIR).free
        yield GaugeMetricFamily("avboard_disk_free_bytes", "In the web server's data folder.", free)
        try:
            stored = [*_queues(), *_workers(), *_submissions()]
        except OUTAGES:
            stored = []
        yield GaugeMetricFamily("avboard_database_up", "Whether the database answers.", bool(stored))
        yield from stored


def _queues() -> Iterator[GaugeMetricFamily]:
    queued, now = Shard.objects.filter(state=ShardState.QUEUED), timezone.now()
    yield _counts("queued_jobs", "Jobs that wait.", queued, "queue", QUEUES)
    running = Shard.objects.filter(state=ShardState.RUNNING)
    yield _counts("running_jobs", "Jobs that a worker holds.", running, "queue", QUEUES)
    again = Shard.objects.filter(state__in=UNFINISHED, failures__gt=0)
    yield _counts("retried_jobs", "Unfinished jobs that have failed before.", again, "queue", QUEUES)
    # A re-score gives old submissions a new board.
    asked_at = Greatest("evaluation__submission__created_at", "evaluation__board__created_at")
    oldest = queued.values_list("queue").annotate(since=Min(asked_at)).order_by()
    waits = {queue: max(now - since, timedelta()).total_seconds() for queue, since in oldest}
    yield _gauge(
        "oldest_wait_seconds", "Since a waiting job's submission or re-score.", waits, "queue", QUEUES
    )


def _workers() -> Iterator[GaugeMetricFamily]:
    live = live_workers()
    yield _counts("workers", "Workers that have reported lately.", live, "queue", QUEUES)
    hindered = live.exclude(hindrance__isnull=True, sandbox_fault__isnull=True)
    yield _counts("hindered_workers", "With no disk, storage or sandbox.", hindered, "queue", QUEUES)
    reapers = live.filter(queue=REAPER).count()
    yield GaugeMetricFamily("avboard_reapers", "Reapers that have reported lately.", reapers)


def _submissions() -> Iterator[GaugeMetricFamily]:
    entered = Submission.objects.exclude(team=None)
    yield _counts("submissions", "Submissions and trials.", entered, "status", Status.values)
    failed = entered.filter(status=Status.FAILED)
    yield _counts("failed_submissions", "By whose fault it was.", failed, "fault", Fault.values)


def _counts(name: str, text: str, rows: QuerySet[Any], field: str, kinds: Sequence[str]) -> GaugeMetricFamily:
    return _gauge(name, text, dict(rows.values_list(field).annotate(Count("pk")).order_by()), field, kinds)


def _gauge(
    name: str, text: str, values: Mapping[str, float], label: str, kinds: Sequence[str]
) -> GaugeMetricFamily:
    """With its zeros, since an alert cannot compare a series that is missing."""
    gauge = GaugeMetricFamily(f"avboard_{name}", text, labels=[label])
    for kind in kinds:
        gauge.add_metric([kind], values.get(kind, 0))
    return gauge
