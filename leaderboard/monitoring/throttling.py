"""Counts what people do against the rate limits."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from math import ceil

from django.conf import settings
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext_noop

from leaderboard.monitoring.models import RateWindow
from leaderboard.refusals import TooOften


def spend(action: str, *who: object) -> Callable[[], object]:
    """Counts one use or refuses it. Call what it returns if that use should not count after all."""
    if not (rate := settings.RATES.get(action)):
        return lambda: None
    now, key = timezone.now(), hashlib.sha256(ascii((action, rate, who)).encode()).hexdigest()
    RateWindow.objects.filter(ends_at__lte=now).delete()
    window, _ = RateWindow.objects.get_or_create(
        key=key, defaults={"ends_at": now + timedelta(minutes=rate.minutes)}
    )
    stored = RateWindow.objects.filter(key=key, ends_at=window.ends_at)
    # A window that is gone has just ended.
    if not stored.filter(used__lt=rate.times).update(used=F("used") + 1) and stored.exists():
        refusal = TooOften(
            "rate_limited",
            gettext_noop(
                "That is over the limit of %(times)s tries in %(minutes)s min. Try again in %(wait)s min."
            ),
            times=rate.times,
            minutes=rate.minutes,
            wait=ceil((window.ends_at - now).total_seconds() / 60),
        )
        refusal.renews_at = window.ends_at
        raise refusal
    return lambda: stored.update(used=F("used") - 1)
