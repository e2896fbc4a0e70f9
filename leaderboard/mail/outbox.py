"""Queues mail, and sends it outside any request. No letter holds a score: it links to a page that decides."""

import logging
from collections.abc import Callable, Iterable
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db.models import F
from django.db.models.functions import Now
from django.utils import translation

from leaderboard.accounts.models import User
from leaderboard.mail.models import Letter

# Gives the subject and the body, in the language in force.
Compose = Callable[[], tuple[str, str]]

MOST_ATTEMPTS = 10

logger = logging.getLogger(__name__)


def notify(users: Iterable[User], compose: Compose, path: str) -> None:
    for user in users if settings.SENDS_MAIL else ():
        if user.email:
            with translation.override(user.language):
                write(user.email, compose, path)


def write(address: str, compose: Compose, path: str) -> None:
    subject, body = compose()
    Letter.objects.create(
        address=address, subject=" ".join(subject.split()), body=f"{body}\n\n{settings.PUBLIC_URL}{path}\n"
    )


def send_due() -> None:
    for letter in list(Letter.objects.filter(due_at__lte=Now()).order_by("id")):
        this = Letter.objects.filter(id=letter.id)
        later = Now() + timedelta(minutes=2**letter.attempts)
        if not this.filter(attempts=letter.attempts).update(attempts=F("attempts") + 1, due_at=later):
            continue
        try:
            send_mail(letter.subject, letter.body, None, [letter.address])
        except (OSError, ValueError) as error:
            logger.warning("Attempt %s to send letter %s failed: %s", letter.attempts + 1, letter.id, error)
            if letter.attempts + 1 < MOST_ATTEMPTS:
                continue
        this.delete()
