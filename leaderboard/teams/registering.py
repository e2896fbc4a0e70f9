"""Who may take part: those who have accepted the terms, and whom the organizers have approved."""

from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext, gettext_noop

from evaluator.messages import Refusal
from leaderboard.accounts.models import User
from leaderboard.challenges.models import Challenge
from leaderboard.mail.outbox import notify
from leaderboard.refusals import Forbidden, paragraphs
from leaderboard.teams.membership import lock_user
from leaderboard.teams.models import Approval, Registration

LONGEST_NOTE = 1000


def obstacle(user: User, challenge: Challenge) -> Forbidden | None:
    found = challenge.registrations.filter(user=user).first()
    if found and found.approval == Approval.DECLINED:
        return Forbidden("declined", gettext_noop("The organizers have not admitted you to this challenge."))
    if not (challenge.terms_sha256 or challenge.needs_approval) or challenge.is_organized_by(user):
        return None
    if not found or (challenge.terms_sha256 and found.terms_sha256 != challenge.terms_sha256):
        template = gettext_noop(
            "Join the challenge first, and accept its current terms: at %(page)s, or with: avb join %(slug)s"
        )
        return Forbidden(
            "not_registered", template, page=reverse("team", args=[challenge.slug]), slug=challenge.slug
        )
    if challenge.needs_approval and found.approval != Approval.APPROVED:
        return Forbidden("awaiting_approval", gettext_noop("The organizers have yet to approve you."))
    return None


def require_entrant(user: User, challenge: Challenge) -> None:
    if refusal := obstacle(user, challenge):
        raise refusal


@transaction.atomic
def register(user: User, challenge: Challenge, terms_sha256: str, note: str) -> Registration:
    """The hash says which terms the person has read."""
    if challenge.terms_sha256 and terms_sha256 != challenge.terms_sha256:
        raise Refusal("terms_not_accepted", gettext_noop("Read the current terms, and accept them."))
    lock_user(user)
    registration, is_new = challenge.registrations.get_or_create(user=user)
    if is_new or registration.terms_sha256 != challenge.terms_sha256:
        registration.terms_sha256, registration.accepted_at = challenge.terms_sha256, timezone.now()
    registration.note = paragraphs(note, LONGEST_NOTE) or registration.note
    registration.save(update_fields=["terms_sha256", "accepted_at", "note"])
    if is_new and challenge.needs_approval:
        notify(
            challenge.organizers.all(),
            lambda: (challenge.title, gettext("%(name)s asks to take part.") % {"name": user.username}),
            reverse("desk_entrants", args=[challenge.slug]),
        )
    return registration
