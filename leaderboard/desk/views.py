"""The desk's pages on a challenge's work and entrants."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext

from leaderboard.challenges.apply import apply_as
from leaderboard.challenges.models import BoardState, Challenge
from leaderboard.desk import actions, work
from leaderboard.desk.access import at_the_desk
from leaderboard.pages import number_in, reporting, site_address, user_of
from leaderboard.submissions.finding import public_scores
from leaderboard.submissions.models import (
    PENDING,
)
from leaderboard.submissions.rescoring import count_awaited
from leaderboard.teams.models import Approval, Membership, Team
from leaderboard.texts import LANGUAGES

PAGE_SIZE = 50
LATEST_SHOWN = 10


@at_the_desk
def overview(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    if request.method == "POST":
        with reporting(request):
            messages.success(request, _act_on_challenge(request, challenge))
        return redirect("desk", challenge.slug)
    boards = work.working_boards(challenge)
    waiting = work.submissions_to(challenge).filter(status__in=PENDING).order_by("id")
    context = {
        "challenge": challenge,
        "boards": [(board, work.unmeasured(board)) for board in boards],
        "hiding_scores": {board.round_id for board in boards if work.hides_scores(board)},
        "queues": work.queues(challenge),
        "waiting": waiting[:LATEST_SHOWN],
        "waiting_count": waiting.count(),
        "failures": work.failures(challenge)[:LATEST_SHOWN],
        "to_approve": challenge.registrations.filter(approval=Approval.PENDING).count()
        * challenge.needs_approval,
        "rescoring": [
            (board, count_awaited(board)) for board in boards if board.state == BoardState.BUILDING
        ],
        "outdated": [board for board in boards if board.protocol_version != board.track.protocol.version],
    }
    return render(request, "desk/overview.html", context)


@at_the_desk
def submissions(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    shown, search = request.GET.get("show", ""), _search(request)
    found = work.failures(challenge) if shown == "failed" else work.submissions_to(challenge)
    found = found.filter(status__in=PENDING) if shown == "waiting" else found
    found = found.filter(Q(name__icontains=search) | Q(team__name__icontains=search)) if search else found
    page = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    scores = public_scores(user_of(request), list(page))
    rows = [
        (each, (ranked := each.track.protocol.ranked).format(scores.get(each.id, {}).get(ranked.key)))
        for each in page
    ]
    return render(
        request,
        "desk/submissions.html",
        {"challenge": challenge, "page": page, "rows": rows, "shown": shown, "search": search},
    )


@at_the_desk
def entrants(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    context: dict[str, Any] = {
        "challenge": challenge,
        "search": _search(request),
    }
    if request.method == "POST":
        with reporting(request):
            context |= _act_on_entrant(request, challenge)
        if "reset_link" not in context:
            return redirect(request.get_full_path())
    people = actions.entrants_of(challenge)
    if search := context["search"]:
        of_teams = challenge.teams.filter(name__icontains=search).values("memberships__user")
        people = people.filter(Q(username__icontains=search) | Q(id__in=of_teams))
    waits = challenge.registrations.filter(
        user=OuterRef("id"), approval=Approval.PENDING, challenge__needs_approval=True
    )
    page = Paginator(people.order_by(~Exists(waits), "username"), PAGE_SIZE).get_page(request.GET.get("page"))
    registrations = {found.user_id: found for found in challenge.registrations.filter(user__in=list(page))}
    teams = {
        m.user_id: m.team
        for m in Membership.objects.filter(challenge=challenge, user__in=list(page)).select_related("team")
    }
    context |= {
        "page": page,
        "rows": [(user, registrations.get(user.id), teams.get(user.id)) for user in page],
    }
    return render(request, "desk/entrants.html", context)


@at_the_desk
def team(request: HttpRequest, challenge: Challenge, id: int) -> HttpResponse:
    found = get_object_or_404(Team, id=id, challenge=challenge)
    boards = work.working_boards(challenge)
    if request.method != "POST":
        grants = found.grants.select_related("track", "round")
        context = {
            "challenge": challenge,
            "team": found,
            "grants": grants,
            "boards": [b for b in boards if b.round.state != "closed"],
        }
        return render(request, "desk/team.html", context)
    actor, form = user_of(request), request.POST
    with reporting(request):
        if form.get("action") == "grant":
            board = get_object_or_404(boards, id=number_in(form, "board"))
            actions.grant(
                actor, found, board, number_in(form, "submissions"), number_in(form, "compute_minutes")
            )
            messages.success(request, gettext("Granted. The team can use it at once."))
        elif form.get("action") == "reinstate":
            actions.judge_team(actor, found, None)
            messages.success(request, gettext("The team is reinstated."))
        else:
            actions.judge_team(actor, found, form.get("reason", ""))
            messages.success(request, gettext("The team is disqualified, and has left every board."))
    return redirect("desk_team", challenge.slug, id)


@at_the_desk
def audit(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    page = Paginator(challenge.actions.all(), PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "desk/audit.html", {"challenge": challenge, "page": page})


def _search(request: HttpRequest) -> str:
    return request.GET.get("search", "").replace("\0", "").strip()


def _act_on_challenge(request: HttpRequest, challenge: Challenge) -> str:
    """Gives what to tell the organizer."""
    actor, form, values = user_of(request), request.POST, challenge.definition.values
    match form.get("action"):
        case "reveal":
            actions.reveal(actor, round_ := get_object_or_404(challenge.rounds, id=number_in(form, "round")))
            return gettext("The scores of “%(round)s” are revealed.") % {"round": round_.title}
        case "publish":
            apply_as(actor, values | {"draft": False}, based_on=values)
            return gettext("Published. Everyone can now see the challenge.")
        case "rescore":
            apply_as(actor, values, rescore=True, based_on=values)
            return gettext("The re-score has begun.")
        case "notice":
            actions.post_notice(
                actor, challenge, {language: form.get(language, "") for language in LANGUAGES}
            )
            return gettext("The notice is on the challenge's page.")
        case _:
            raise Http404


def _act_on_entrant(request: HttpRequest, challenge: Challenge) -> dict[str, str]:
    actor, action = user_of(request), request.POST.get("action")
    user = get_object_or_404(actions.entrants_of(challenge), id=number_in(request.POST, "user"))
    if action == "reset":
        return {
            "reset_link": site_address(request) + actions.issue_reset(actor, challenge, user),
            "reset_for": user.username,
        }
    if action == "remove":
        actions.remove_member(actor, challenge, user)
        said = gettext("%(name)s is out of the team.")
    elif action in ("approve", "decline"):
        actions.decide(actor, challenge, user, action == "approve")
        said = gettext("Approved %(name)s.") if action == "approve" else gettext("Declined %(name)s.")
    else:
        raise Http404
    messages.success(request, said % {"name": user.username})
    return {}
