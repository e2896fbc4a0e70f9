"""What the workers have reported of themselves."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext_noop

from evaluator.messages import Message, message
from evaluator.protocols.base import RUNNING
from leaderboard.submissions.models import Worker

SILENT_LEASES = 3
# In place of a queue.
REAPER = "reaper"


def silence() -> timedelta:
    """After which a worker counts as gone."""
    return timedelta(seconds=SILENT_LEASES * settings.LEASE_SECONDS)


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=Now() - silence())


def why_no_bundles() -> Message | None:
    """With no worker at the moment, the last one's report stands. With none ever, bundles wait for one."""
    latest = Worker.objects.filter(queue=RUNNING.queue).order_by("-seen_at").first()
    if (
        not latest
        or not latest.sandbox_fault
        or live_workers().filter(queue=RUNNING.queue, sandbox_fault__isnull=True)
    ):
        return None
    template = gettext_noop(
        "The service takes no bundles now, because it cannot confine them. Tell the organizers. %(reason)s"
    )
    return message("no_sandbox", template, reason=Message.from_json(latest.sandbox_fault))
