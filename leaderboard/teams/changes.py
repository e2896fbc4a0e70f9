"""Inviting, joining, leaving and renaming. None of them gains anyone quota or changes a closed round."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import IntegrityError, transaction
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext, gettext_noop

from evaluator.messages import Refusal, quote
from leaderboard.accounts.models import User
from leaderboard.boards.models import Aggregate
from leaderboard.boards.ordering import restand
from leaderboard.boards.publishing import lock_boards
from leaderboard.challenges.models import Board, Challenge
from leaderboard.mail.outbox import notify
from leaderboard.refusals import one_line
from leaderboard.submissions.models import LONGEST_NAME, Submission
from leaderboard.submissions.quota import is_within_quota
from leaderboard.teams.membership import join_or_found_team, lock_user, team_of
from leaderboard.teams.models import Invitation, Team
from leaderboard.teams.registering import require_entrant

MOST_OPEN_INVITATIONS = 20


@contextmanager
def changing_teams(user: User, challenge: Challenge) -> Iterator[None]:
    """No upload is accepted meanwhile."""
    with transaction.atomic():
        lock_user(user)
        lock_boards(challenge)
        yield


def rename(user: User, challenge: Challenge, name: str) -> None:
    require_entrant(user, challenge)
    taken = Refusal("team_name_taken", gettext_noop("That name is empty or taken. Choose another."))
    try:
        with changing_teams(user, challenge):
            team, name = join_or_found_team(user, challenge), one_line(name, LONGEST_NAME)
            if not name or challenge.teams.filter(name__iexact=name).exclude(id=team.id).exists():
                raise taken
            team.name = name
            team.save(update_fields=["name"])
    except IntegrityError:
        raise taken from None


def invite(user: User, challenge: Challenge, username: str) -> None:
    require_entrant(user, challenge)
    if not (guest := User.objects.filter(username__iexact=one_line(username, 150)).first()):
        raise Refusal(
            "unknown_user",
            gettext_noop("There is no user %(name)s. Ask them to sign up."),
            name=quote(username),
        )
    with changing_teams(user, challenge):
        team = join_or_found_team(user, challenge)
        if team_of(guest, challenge) == team:
            raise Refusal(
                "already_a_member", gettext_noop("%(name)s is in your team."), name=quote(guest.username)
            )
        _require_room(team)
        if team.invitations.count() >= MOST_OPEN_INVITATIONS:
            raise Refusal(
                "too_many_invitations", gettext_noop("Take back some of your open invitations first.")
            )
        if team.invitations.get_or_create(user=guest)[1]:
            notify(
                [guest],
                lambda: (
                    challenge.title,
                    gettext("The team “%(team)s” invites you to join it.") % {"team": team.name},
                ),
                reverse("team", args=[challenge.slug]),
            )


def accept_invitation(user: User, challenge: Challenge, id_: int) -> None:
    require_entrant(user, challenge)
    with changing_teams(user, challenge):
        if not (
            invitation := Invitation.objects.filter(id=id_, user=user, team__challenge=challenge).first()
        ):
            raise Refusal("no_invitation", gettext_noop("That invitation is no longer open."))
        _require_room(team := invitation.team)
        invitation.delete()
        own = team_of(user, challenge)
        if own and own != team and own.memberships.count() == 1 and _has_entered(own):
            _merge(own, team)
        elif own:
            _leave(user, own)
        team.memberships.create(user=user, challenge=challenge)


def drop_invitation(user: User, challenge: Challenge, id_: int) -> None:
    """Its guest declines it, or its team takes it back."""
    found = Invitation.objects.filter(id=id_, team__challenge=challenge)
    (found.filter(user=user) | found.filter(team__in=user.memberships.values("team"))).delete()


def leave(user: User, challenge: Challenge) -> None:
    with changing_teams(user, challenge):
        if team := team_of(user, challenge):
            _leave(user, team)


def _has_entered(team: Team) -> bool:
    return bool(team.disqualification) or team.submissions.exists() or team.absorbed.exists()


def _leave(user: User, team: Team) -> None:
    if _has_entered(team):
        template = gettext_noop(
            "Your team has submitted, so leaving it would give you a second quota. Ask the organizers."
        )
        raise Refusal("team_has_submitted", template)
    team.memberships.filter(user=user).delete()
    if not team.memberships.exists():
        team.delete()


def _merge(own: Team, team: Team) -> None:
    """As if they had been one team since the open round began."""
    if own.disqualification or team.disqualification:
        raise Refusal("disqualified", gettext_noop("A disqualified team cannot merge with another."))
    own.memberships.all().delete()
    own.invitations.all().delete()
    Team.objects.filter(Q(id=own.id) | Q(merged_into=own)).update(merged_into=team)
    own.grants.update(team=team)
    for board in lock_boards(team.challenge).working():
        if board.round.state != "closed" and hand_over_absorbed(board) and not is_within_quota(team, board):
            template = gettext_noop(
                "Together you have used more than one team's quota on %(track)s. Join once this round "
                "has closed."
            )
            raise Refusal("merged_over_quota", template, track=quote(board.track.title))
    if not own.submissions.exists():
        own.delete()


def hand_over_absorbed(board: Board) -> bool:
    """In a round that is not closed, or is open again, a team gets the entries of those that it absorbed."""
    entries = Submission.objects.filter(track=board.track_id, round=board.round_id)
    moves = list(
        entries.filter(team__merged_into__isnull=False).values_list("team", "team__merged_into").distinct()
    )
    for absorbed, team in moves:
        Aggregate.objects.filter(submission__in=entries.filter(team=absorbed)).update(team=team)
        entries.filter(team=absorbed).update(team=team, is_final=False)
        for version in Board.objects.filter(track=board.track_id, round=board.round_id):
            restand(version, team)
    return bool(moves)


def _require_room(team: Team) -> None:
    if (most := team.challenge.max_team_size) and team.memberships.count() >= most:
        raise Refusal("team_full", gettext_noop("A team here has at most %(size)s members."), size=most)
