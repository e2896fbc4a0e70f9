"""The page that lists an organizer's challenges, and takes their test sets."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from leaderboard.accounts.models import User
from leaderboard.challenges.assets import read_asset_form, take_posted_asset
from leaderboard.challenges.models import AssetKind
from leaderboard.desk.access import for_organizers
from leaderboard.monitoring.throttling import spend
from leaderboard.pages import reporting, user_of
from leaderboard.uploads.models import CHUNK_BYTES


@csrf_exempt  # The check reads the body, so it waits in `_receive` until the sender is known.
@for_organizers
def organize(request: HttpRequest, user: User) -> HttpResponse:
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
