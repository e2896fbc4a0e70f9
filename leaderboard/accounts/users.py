"""What an operator does to accounts."""

import secrets
from dataclasses import dataclass

from allauth.account.adapter import get_adapter
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal, quote
from leaderboard.accounts.models import User
from leaderboard.accounts.tokens import issue_token
from leaderboard.refusals import Forbidden


@dataclass(frozen=True)
class Credentials:
    username: str
    password: str
    token: str


@transaction.atomic
def add_user(name: str, is_organizer: bool = False) -> Credentials:
    user = User(username=User.normalize_username(name), is_organizer=is_organizer)
    try:
        user.clean_fields(exclude=["password"])
        get_adapter().clean_username(user.username)
    except ValidationError as error:
        template = gettext_noop("Cannot add %(name)s. %(reason)s")
        raise Refusal("bad_username", template, name=quote(name), reason=" ".join(error.messages)) from None
    return renew_credentials(user)


@transaction.atomic
def renew_credentials(user: User) -> Credentials:
    """A new password and token. The old ones, and any open logins, stop working."""
    password = secrets.token_hex(8)
    user.set_password(password)
    user.save()
    user.tokens.all().delete()
    return Credentials(user.username, password, issue_token(user, "avboard"))


def find_user(name: str) -> User:
    if user := User.objects.filter(username__iexact=name).first():
        return user
    template = gettext_noop("There is no user %(name)s. Create one with: avboard user add NAME")
    raise Refusal("unknown_user", template, name=quote(name))


def promote(user: User) -> None:
    user.is_organizer = True
    user.save(update_fields=["is_organizer"])


def require_organizer(user: User) -> None:
    if not user.is_organizer:
        raise Forbidden(
            "not_an_organizer", gettext_noop("Only organizers can do this. Ask the people who run the site.")
        )
