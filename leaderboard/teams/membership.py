"""Every entrant is a team, of one if alone."""

from itertools import chain, count

from django.db import transaction

from leaderboard.accounts.models import User
from leaderboard.challenges.models import Challenge
from leaderboard.teams.models import Team


def team_of(user: User, challenge: Challenge) -> Team | None:
    return Team.objects.filter(challenge=challenge, memberships__user=user).first()


def lock_user(user: User) -> None:
    """One person's uploads and changes of team take turns. It comes before any board's lock."""
    User.objects.select_for_update(no_key=True).get(id=user.id)


@transaction.atomic
def join_or_found_team(user: User, challenge: Challenge) -> Team:
    lock_user(user)
    if team := team_of(user, challenge):
        return team
    names = chain([user.username], (f"{user.username} ({number})" for number in count(2)))
    team = challenge.teams.create(
        name=next(n for n in names if not challenge.teams.filter(name__iexact=n).exists())
    )
    team.memberships.create(user=user, challenge=challenge)
    return team
