"""The desk's pages that create and change a challenge."""

import hashlib
from collections.abc import Callable
from copy import deepcopy
from datetime import datetime
from http import HTTPStatus
from typing import Any

import tomli_w
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext

from evaluator.messages import Refusal
from evaluator.protocols import PROTOCOLS
from evaluator.readers.toml import parse_toml
from leaderboard.accounts.models import User
from leaderboard.challenges.apply import apply_as
from leaderboard.challenges.definitions import Values, with_slug
from leaderboard.challenges.models import Challenge
from leaderboard.challenges.sources import Sources
from leaderboard.desk.access import at_the_desk, for_organizers
from leaderboard.desk.forms import FORMS, ChallengeForm, NewChallengeForm
from leaderboard.desk.table_form import TableForm
from leaderboard.pages import user_of
from leaderboard.refusals import Unavailable


@for_organizers
def create(request: HttpRequest, user: User) -> HttpResponse:
    form = NewChallengeForm(request.POST or None, {}, {}, Sources(None, user))
    return _edit(
        request,
        None,
        {"form": form, "heading": gettext("New challenge"), "protocols": PROTOCOLS.values()},
        form.edited if form.is_valid() else None,
    )


@at_the_desk
def settings(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    values = challenge.definition.values
    form = _form(request, ChallengeForm, values, challenge)
    context = {"form": form, "heading": gettext("Settings")}
    return _edit(request, challenge, context, form.edited if form.is_valid() else None)


@at_the_desk
def section(request: HttpRequest, challenge: Challenge, kind: str, slug: str = "") -> HttpResponse:
    values: Values = deepcopy(challenge.definition.values)
    tables = values.setdefault(kind, []) if kind in FORMS else []
    place = next((place for place, table in enumerate(tables) if table["slug"] == slug), len(tables))
    if kind not in FORMS or (slug and place == len(tables)):
        raise Http404
    form, is_removal = (
        _form(request, FORMS[kind], tables[place] if slug else {}, challenge),
        "remove" in request.POST,
    )

    def edited() -> Values:
        tables[place : place + 1] = [] if is_removal else [form.edited()]
        for round_ in values["rounds"] if is_removal and kind == "tracks" else ():
            round_.get("tracks", {}).pop(slug, None)
        if kind == "rounds" and not slug and not is_removal:
            _close_before(tables[-1], tables[:-1])
        return values

    new, existing = {
        "tracks": (gettext("Add a track"), gettext("The track “%s”")),
        "rounds": (gettext("Add a round"), gettext("The round “%s”")),
        "pages": (gettext("Add a page"), gettext("The page “%s”")),
    }[kind]
    can_remove = slug and (kind == "pages" or len(tables) > 1)
    context = {"form": form, "heading": existing % slug if slug else new, "can_remove": can_remove}
    return _edit(request, challenge, context, edited if is_removal or form.is_valid() else None)


@at_the_desk
def as_file(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    text = request.POST.get("text", tomli_w.dumps(challenge.definition.values, multiline_strings=True))

    def edited() -> Values:
        return with_slug(parse_toml(text.encode(), "challenge.toml"), challenge.slug)

    return _edit(
        request,
        challenge,
        {"text": text, "heading": gettext("Challenge file")},
        edited if request.POST else None,
    )


def _close_before(new: Values, others: list[Values]) -> None:
    """A round that has no deadline would overlap any that follows it."""
    if "opens" in new:
        for round_ in others:
            if "opens" not in round_ or datetime.fromisoformat(round_["opens"]) < datetime.fromisoformat(
                new["opens"]
            ):
                round_.setdefault("closes", new["opens"])


def _form(request: HttpRequest, kind: type[TableForm], table: Values, challenge: Challenge) -> TableForm:
    return kind(
        request.POST or None, table, challenge.definition.values, Sources(None, user_of(request), challenge)
    )


def _edit(
    request: HttpRequest,
    challenge: Challenge | None,
    context: dict[str, Any],
    edited: Callable[[], Values] | None,
) -> HttpResponse:
    before = challenge.definition.values if challenge else {}
    stamp = hashlib.sha256(tomli_w.dumps(before).encode()).hexdigest()
    context |= {"challenge": challenge, "stamp": request.POST.get("stamp", stamp)}
    try:
        if edited:
            # A form that was drawn before another's change would undo it.
            based_on = before if context["stamp"] == stamp else {"stale": True}
            applied = apply_as(user_of(request), edited(), "rescore" in request.POST, based_on)
            messages.success(request, gettext("Saved."))
            return redirect("desk_settings", applied.slug)
    except Unavailable:
        raise
    except Refusal as refusal:
        context |= {"refusal": refusal.message.render(gettext), "may_rescore": _asks_for_rescore(refusal)}
    return render(
        request, "desk/edit.html", context, status=HTTPStatus.BAD_REQUEST if request.POST else HTTPStatus.OK
    )


def _asks_for_rescore(refusal: Refusal) -> bool:
    return getattr(refusal.message.values.get("fault"), "code", "") == "needs_rescore"
