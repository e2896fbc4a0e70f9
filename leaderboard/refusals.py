"""Refusals that the API answers with another status than 400, and the checks that many inputs share."""

from datetime import datetime
from http import HTTPStatus
from math import ceil

from django.db import InterfaceError, OperationalError
from django.utils import timezone
from django.utils.translation import gettext, gettext_noop

from evaluator.messages import Refusal, SetupFault

# What Django raises while the database is away.
OUTAGES = (InterfaceError, OperationalError)
OUTAGE_RETRY_SECONDS = 10


class Forbidden(Refusal):
    """It exists, but not for this person."""


class OverQuota(Refusal):
    renews_at: datetime | None = None


class TooOften(OverQuota):
    """Over a rate limit."""


class Unavailable(SetupFault):
    """Something that the service needs is away for now."""


def status_of(refusal: Refusal) -> HTTPStatus:
    if isinstance(refusal, Unavailable):
        return HTTPStatus.SERVICE_UNAVAILABLE
    if isinstance(refusal, OverQuota):
        return HTTPStatus.TOO_MANY_REQUESTS
    return HTTPStatus.FORBIDDEN if isinstance(refusal, Forbidden) else HTTPStatus.BAD_REQUEST


def headers_of(refusal: Refusal) -> dict[str, str]:
    if isinstance(refusal, OverQuota) and refusal.renews_at:
        return {"Retry-After": str(max(0, ceil((refusal.renews_at - timezone.now()).total_seconds())))}
    return {"Retry-After": str(OUTAGE_RETRY_SECONDS)} if isinstance(refusal, Unavailable) else {}


def body_of(refusal: Refusal) -> dict[str, str]:
    return {"code": refusal.message.code, "detail": refusal.message.render(gettext)}


def one_line(text: str, longest: int) -> str:
    return _bounded("".join(filter(str.isprintable, " ".join(text.split()))).strip(), longest)


def paragraphs(text: str, longest: int) -> str:
    lines = ("".join(filter(str.isprintable, " ".join(line.split()))) for line in text.splitlines())
    return _bounded("\n".join(lines).strip(), longest)


def _bounded(text: str, longest: int) -> str:
    if len(text) > longest:
        template = gettext_noop('"%(start)s…" is over the limit of %(limit)s characters. Shorten it.')
        raise Refusal(
            "name_too_long" if longest <= 100 else "text_too_long", template, start=text[:20], limit=longest
        )
    return text
