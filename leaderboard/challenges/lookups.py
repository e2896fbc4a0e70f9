"""Finds tracks and their boards, for pages and the API alike."""

from collections.abc import Sequence
from datetime import datetime

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone
from django.utils.translation import gettext, gettext_noop

from evaluator.messages import Refusal, quote
from leaderboard.accounts.models import User
from leaderboard.challenges.models import Board, Challenge, Track


def challenges_for(user: User | AnonymousUser) -> QuerySet[Challenge]:
    """A draft exists only for its organizers."""
    own = user.organized.values("id") if isinstance(user, User) and user.is_organizer else []
    return Challenge.objects.filter(Q(is_draft=False) | Q(id__in=own))


def find_challenge(user: User | AnonymousUser, slug: str) -> Challenge:
    if challenge := challenges_for(user).filter(slug=slug).first():
        return challenge
    raise Http404(gettext("There is no challenge %(slug)s.") % {"slug": quote(slug)})


def find_organized(user: User | AnonymousUser, slug: str) -> Challenge:
    if (challenge := find_challenge(user, slug)).is_organized_by(user):
        return challenge
    raise Http404(gettext("This is only for the challenge's organizers."))


def find_track(user: User | AnonymousUser, challenge: str, slug: str) -> Track:
    track = Track.objects.select_related("challenge").filter(challenge__slug=challenge, slug=slug).first()
    if track and (not track.challenge.is_draft or track.challenge.is_organized_by(user)):
        return track
    slugs = ", ".join(find_challenge(user, challenge).tracks.values_list("slug", flat=True))
    values = {"slug": quote(slug), "slugs": slugs}
    raise Http404(gettext("There is no track %(slug)s. This challenge has: %(slugs)s.") % values)


def versions_of(track: Track) -> list[Board]:
    return list(track.boards.select_related("round", "test_set"))


def boards_of(track: Track) -> list[Board]:
    """Each round's latest version, which takes its submissions."""
    return list({board.round_id: board for board in versions_of(track)}.values())


def latest_opened(boards: Sequence[Board]) -> Board:
    now = timezone.now()
    return next((board for board in reversed(boards) if board.round.state_at(now) != "upcoming"), boards[0])


def open_board(track: Track, moment: datetime) -> Board:
    boards = boards_of(track)
    for board in boards:
        if board.round.state_at(moment) == "open":
            return board
        if board.round.opens and moment < board.round.opens:
            raise Refusal(
                "no_open_round",
                gettext_noop("No round is open. Submit once %(round)s opens, on %(time)s."),
                round=quote(board.round.title),
                time=in_utc(board.round.opens),
            )
    raise Refusal(
        "no_open_round",
        gettext_noop("The last round, %(round)s, closed on %(time)s. It takes no more submissions."),
        round=quote(boards[-1].round.title),
        time=in_utc(boards[-1].round.closes or moment),
    )


def in_utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def board_in_round(track: Track, slug: str) -> Board:
    """With no slug, in the latest round that has opened."""
    boards = boards_of(track)
    if (
        found := next((board for board in boards if board.round.slug == slug), None)
        if slug
        else latest_opened(boards)
    ):
        return found
    template = gettext_noop("There is no %(name)s %(value)s here. Use one of: %(options)s.")
    raise Refusal(
        "unknown_round",
        template,
        name="round",
        value=quote(slug),
        options=", ".join(b.round.slug for b in boards),
    )
