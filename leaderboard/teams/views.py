from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache

from leaderboard.accounts.limiting import require_mail_allowance
from leaderboard.challenges.lookups import boards_of, find_challenge
from leaderboard.challenges.models import TERMS_PAGE, Challenge
from leaderboard.pages import number_in, reporting, user_of
from leaderboard.submissions.quota import allowance
from leaderboard.teams import changes
from leaderboard.teams.membership import team_of
from leaderboard.teams.registering import obstacle, register


@login_required
@never_cache
def team(request: HttpRequest, challenge: str) -> HttpResponse:
    user, found = user_of(request), find_challenge(request.user, challenge)
    if request.method == "POST":
        with reporting(request):
            messages.success(request, _act(request, found))
        return redirect("team", challenge)
    own, barrier = team_of(user, found), obstacle(user, found)
    boards = [
        board for track in found.tracks.all() for board in boards_of(track) if board.round.state == "open"
    ]
    context = {
        "challenge": found,
        "team": own,
        "must_register": barrier and barrier.message.code == "not_registered",
        "awaits_approval": barrier and barrier.message.code == "awaiting_approval",
        "obstacle": barrier and barrier.message.render(gettext),
        "terms": found.pages.filter(slug=TERMS_PAGE).first(),
        "received": user.invitations.filter(team__challenge=found).select_related("team"),
        "quotas": [(board, allowance(own, board, timezone.now())) for board in boards],
    }
    return render(request, "teams/team.html", context)


def _act(request: HttpRequest, challenge: Challenge) -> str:
    """Gives what to tell the entrant."""
    user, form = user_of(request), request.POST
    id_ = number_in(form, "invitation")
    match form.get("action"):
        case "register":
            register(user, challenge, form.get("terms", ""), form.get("note", ""))
            return gettext("You are registered.")
        case "rename":
            changes.rename(user, challenge, form.get("name", ""))
            return gettext("The team is renamed.")
        case "invite":
            if settings.SENDS_MAIL:
                require_mail_allowance(request)
            changes.invite(user, challenge, form.get("username", ""))
            return gettext("Invited. They can accept on this page, under their own login.")
        case "accept":
            changes.accept_invitation(user, challenge, id_)
            return gettext("You have joined the team.")
        case "drop":
            changes.drop_invitation(user, challenge, id_)
            return gettext("The invitation is closed.")
        case "leave":
            changes.leave(user, challenge)
            return gettext("You have left the team.")
        case _:
            raise Http404
