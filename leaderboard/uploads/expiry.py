"""Bounds the disk that unfinished uploads hold."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal, quote_first
from leaderboard.accounts.models import User
from leaderboard.uploads.models import UNFINISHED_UPLOAD, Upload
from leaderboard.uploads.parts import locked_part

IDLE_MINUTES = 2


def expire_uploads() -> None:
    cutoff = timezone.now() - timedelta(hours=settings.UPLOAD_KEEP_HOURS)
    for upload in list(Upload.objects.filter(touched_at__lt=cutoff)):
        _drop_if_idle(upload, cutoff)


def make_room(user: User) -> None:
    """The longest idle upload gives way to a new one, so that abandoned attempts never block their owner."""
    unfinished = user.uploads.filter(UNFINISHED_UPLOAD).order_by("touched_at")
    for upload in list(unfinished.all()):
        if unfinished.count() >= settings.UNFINISHED_UPLOADS:
            _drop_if_idle(upload, timezone.now() - timedelta(minutes=IDLE_MINUTES))
    if unfinished.count() >= settings.UNFINISHED_UPLOADS:
        raise Refusal(
            "too_many_uploads",
            gettext_noop(
                "You are at the limit of %(limit)s uploads under way: %(files)s. "
                "Let one finish, or stop one and try again in %(minutes)s minutes."
            ),
            limit=settings.UNFINISHED_UPLOADS,
            files=quote_first(unfinished.values_list("file_name", flat=True)),
            minutes=IDLE_MINUTES,
        )


def _drop_if_idle(upload: Upload, since: datetime) -> None:
    with suppress(BlockingIOError, Http404), locked_part(upload, wait=False):
        if upload.touched_at < since:
            upload.delete()


def promised_bytes() -> int:
    """What the uploads that are arriving now have yet to send."""
    arriving = Upload.objects.filter(
        UNFINISHED_UPLOAD, touched_at__gt=timezone.now() - timedelta(minutes=IDLE_MINUTES)
    ).exclude(arrived_at=None)
    return sum(upload.size - upload.received for upload in arriving)
