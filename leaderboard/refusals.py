"""Refusals that the API answers with another status than 400, and the checks that many inputs share."""

from datetime import datetime
from http import HTTPStatus

from django.utils.translation import gettext_noop

from evaluator.messages import Refusal, SetupFault


class Forbidden(Refusal):
    """It exists, but not for this person."""


class OverQuota(Refusal):
    renews_at: datetime | None = None


class Unavailable(SetupFault):
    """Something that the service needs is away for now."""


def status_of(refusal: Refusal) -> HTTPStatus:
    if isinstance(refusal, Unavailable):
        return HTTPStatus.SERVICE_UNAVAILABLE
    if isinstance(refusal, OverQuota):
        return HTTPStatus.TOO_MANY_REQUESTS
    return HTTPStatus.FORBIDDEN if isinstance(refusal, Forbidden) else HTTPStatus.BAD_REQUEST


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
