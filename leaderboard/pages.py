"""What the pages' views share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext

from evaluator.messages import Refusal
from leaderboard.accounts.models import User
from leaderboard.refusals import TooOften, Unavailable


def user_of(request: HttpRequest) -> User:
    """In a view that needs a login."""
    return cast(User, request.user)


def site_address(request: HttpRequest) -> str:
    """Proxies often send on a `Host` of their own, or one without the port."""
    return settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"


@contextmanager
def reporting(request: HttpRequest, success: str = "") -> Iterator[None]:
    """Puts the outcome on the next page, unless it is to try again later."""
    try:
        yield
    except (TooOften, Unavailable):
        raise
    except Refusal as refusal:
        messages.error(request, refusal.message.render(gettext))
    else:
        if success:
            messages.success(request, success)


def number_in(form: QueryDict, field: str) -> int:
    """0 for anything else."""
    return int(given) if (given := form.get(field, "").strip()[:18]).isdecimal() else 0


def ids_in(query: QueryDict, field: str) -> list[int]:
    """Repeated, or with commas between. What is not a number names nothing."""
    return [int(word) if word.isdecimal() and len(word) < 18 else 0 for word in words_in(query, field)]


def words_in(query: QueryDict, field: str) -> list[str]:
    return " ".join(query.getlist(field)).replace(",", " ").split()
