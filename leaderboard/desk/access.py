"""Decorators that keep pages to organizers. For anyone else, they do not exist."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate

from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from leaderboard.accounts.models import User
from leaderboard.challenges.lookups import find_organized
from leaderboard.challenges.models import Challenge
from leaderboard.pages import user_of

View = Callable[..., HttpResponse]


def for_organizers(view: Callable[[HttpRequest, User], HttpResponse]) -> View:
    @wraps(view)
    def for_any_organizer(request: HttpRequest) -> HttpResponse:
        if not (user := user_of(request)).is_organizer:
            raise Http404
        return view(request, user)

    return login_required(never_cache(for_any_organizer))


def at_the_desk(view: Callable[Concatenate[HttpRequest, Challenge, ...], HttpResponse]) -> View:
    @wraps(view)
    def for_its_organizers(request: HttpRequest, challenge: str, **parts: str) -> HttpResponse:
        return view(request, find_organized(request.user, challenge), **parts)

    return login_required(never_cache(for_its_organizers))
