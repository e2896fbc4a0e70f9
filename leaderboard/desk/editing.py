"""The desk's pages that create and change a challenge."""

import hashlib
from collections.abc import Callable
from copy import deepcopy
from http import HTTPStatus
from typing import Any

import tomli_w
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext, gettext_noop
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from evaluator.messages import Refusal
from evaluator.protocols import PROTOCOLS
from evaluator.readers.toml import parse_toml
from leaderboard.challenges.apply import apply_as
from leaderboard.challenges.assets import read_asset_form, take_posted_asset
from leaderboard.challenges.definitions import Values
from leaderboard.challenges.models import AssetKind, Challenge
from leaderboard.challenges.sources import Sources
from leaderboard.desk.forms import FORMS, ChallengeForm, NewChallengeForm, TableForm
from leaderboard.desk.views import at_the_desk
from leaderboard.monitoring.throttling import spend
from leaderboard.pages import reporting, user_of
from leaderboard.refusals import Unavailable
from leaderboard.uploads.models import CHUNK_BYTES


@csrf_exempt  # The check reads the body, so it waits in `_receive` until the sender is known.
@login_required
@never_cache
def organize(request: HttpRequest) -> HttpResponse:
    if not (user := user_of(request)).is_organizer:
        raise Http404
    if request.method == "POST":
        with reporting(request):
            spend("upload", user.id)
            read_asset_form(request, user)
            return _receive(request)
        return redirect("organize")
    context = {
        "challenges": user.organized.order_by("-id"),
        "assets": user.assets.order_by("-id"),
        "kinds": AssetKind.choices,
        "chunk_bytes": CHUNK_BYTES,
    }
    return render(request, "desk/organize.html", context)


@csrf_protect
def _receive(request: HttpRequest) -> HttpResponse:
    kind = (
        AssetKind.ARCHITECTURE if request.POST.get("kind") == AssetKind.ARCHITECTURE else AssetKind.TEST_SET
    )
    return redirect(
        take_posted_asset(user_of(request), request.FILES.get("file"), kind, request.POST.get("name", ""))
    )


@login_required
@never_cache
def create(request: HttpRequest) -> HttpResponse:
    if not (user := user_of(request)).is_organizer:
        raise Http404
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
        return values

    new, existing = {
        "tracks": (gettext("Add a track"), gettext("The track “%s”")),
        "rounds": (gettext("Add a round"), gettext("The round “%s”")),
        "pages": (gettext("Add a page"), gettext("The page “%s”")),
    }[kind]
    context = {"form": form, "heading": existing % slug if slug else new, "can_remove": bool(slug)}
    return _edit(request, challenge, context, edited if is_removal or form.is_valid() else None)


@at_the_desk
def as_file(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    text = request.POST.get("text", tomli_w.dumps(challenge.definition.values, multiline_strings=True))

    def edited() -> Values:
        if (values := parse_toml(text.encode(), "challenge.toml")).get("slug") != challenge.slug:
            raise Refusal("slug_changed", gettext_noop("The slug must stay %(slug)s."), slug=challenge.slug)
        return values

    return _edit(
        request,
        challenge,
        {"text": text, "heading": gettext("Challenge file")},
        edited if request.POST else None,
    )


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
