from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext, gettext_noop
from django.views.decorators.cache import never_cache

from evaluator.comparing import P_VALUE, Comparison, Share
from evaluator.messages import Refusal
from leaderboard.boards.models import title_of
from leaderboard.comparisons.comparing import compare_entries
from leaderboard.pages import ids_in
from leaderboard.refusals import status_of


@never_cache
def compare(request: HttpRequest) -> HttpResponse:
    try:
        if len(ids := ids_in(request.GET, "entry")) != 2:
            raise Refusal("not_two_entries", gettext_noop("Tick two entries on a board, and press Compare."))
        compared = compare_entries(request.user, ids[0], ids[1], request.GET.dict())
    except Refusal as refusal:
        context: dict[str, Any] = {"refusal": refusal.message.render(gettext)}
        return render(request, "comparisons/compare.html", context, status=status_of(refusal))
    found, track = compared.comparison, compared.a.submission.track
    metric, test = found.metric, found.sign_flip
    context = {
        "compared": compared,
        "challenge": track.challenge,
        "track": track,
        "sides": [("A", compared.a, metric.format(found.a)), ("B", compared.b, metric.format(found.b))],
        "verdict": found.verdict(
            f"“{compared.a.submission.name}”", f"“{compared.b.submission.name}”", gettext
        ),
        "difference": metric.format(found.difference),
        "interval": metric.format_range(test.interval if test else None),
        "scale": _scale(found),
        "p": P_VALUE.format(test.p if test else None),
        "t_test_p": P_VALUE.format(found.paired_t.p if found.paired_t else None),
        "groupings": [(title_of(name), _rows(found, shares)) for name, shares in found.shares.items()],
    }
    return render(request, "comparisons/compare.html", context)


def _scale(found: Comparison) -> dict[str, str] | None:
    """Where the interval and the difference lie on an axis with 0 in its middle."""
    if not found.sign_flip or not (reach := 1.1 * max(map(abs, found.sign_flip.interval))):
        return None
    places = zip(("low", "high", "point"), (*found.sign_flip.interval, found.difference), strict=True)
    return {name: f"{50 + 50 * value / reach:.1f}%" for name, value in places}


def _rows(found: Comparison, shares: list[Share]) -> list[dict[str, Any]]:
    """The largest contributions come first."""
    largest = max(abs(share.contribution) for share in shares) or 1
    return [
        {
            "share": share,
            "cells": list(map(found.metric.format, (share.a, share.b, share.difference, share.contribution))),
            "x": f"{50 + 50 * min(0, share.contribution) / largest:.1f}%",
            "width": f"{50 * abs(share.contribution) / largest:.1f}%",
            "favours": "a" if (share.contribution < 0) == (found.metric.better == "lower") else "b",
        }
        for share in sorted(shares, key=lambda share: -abs(share.contribution))
    ]
