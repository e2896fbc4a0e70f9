"""What organizers do to entries and entrants. Each leaves a line in the audit trail."""

from copy import deepcopy

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils.translation import gettext, gettext_noop

from evaluator.messages import Refusal, quote
from leaderboard.accounts.models import User
from leaderboard.accounts.resetting import reset_path
from leaderboard.boards.ordering import restand
from leaderboard.boards.publishing import lock_boards
from leaderboard.challenges.apply import apply_as
from leaderboard.challenges.models import Board, Challenge, Round
from leaderboard.desk.audit import record
from leaderboard.mail.outbox import notify
from leaderboard.refusals import paragraphs
from leaderboard.submissions import scheduling
from leaderboard.submissions.managing import changing
from leaderboard.submissions.models import Status, Submission
from leaderboard.submissions.rescoring import switch_if_whole
from leaderboard.teams.changes import changing_teams
from leaderboard.teams.models import Approval, Team
from leaderboard.texts import in_readers_language

LONGEST_REASON = 1000
LONGEST_NOTICE = 10_000
LARGEST_GRANT = 1_000_000


def retry(actor: User, submission: Submission) -> None:
    """Queues again whatever of it failed. A failed entry then spends quota, as it would have."""
    with changing(submission):
        board = submission.track.boards.filter(round=submission.round).working().get()
        has_file = submission.file or submission.is_baseline
        if submission.status == Status.FAILED and has_file:
            submission.status, submission.fault, submission.explanation = Status.QUEUED, "", None
            submission.spends_quota = not submission.is_trial
            may_retry = True
        else:
            may_retry = submission.status == Status.SCORED and not submission.has_expired
        if not (may_retry and scheduling.try_again(submission, board)):
            raise Refusal(
                "nothing_to_retry",
                gettext_noop("There is nothing to retry: it has not failed, or its file is gone."),
            )
        record(
            submission.track.challenge,
            actor,
            "retried",
            gettext_noop("Retried submission %(id)s."),
            id=str(submission.id),
        )


def judge_entry(actor: User, submission: Submission, reason: str | None) -> None:
    """Disqualifies it, or with None, reinstates it."""
    with changing(submission):
        submission.disqualification = _reason(reason)
        _announce_verdict(
            actor,
            submission.track.challenge,
            submission.team,
            f"#{submission.id} {submission.name}",
            submission.disqualification,
            submission.get_absolute_url(),
        )


@transaction.atomic
def judge_team(actor: User, team: Team, reason: str | None) -> None:
    boards, verdict = lock_boards(team.challenge), _reason(reason)
    for each in (team, *team.absorbed.all()):
        Team.objects.filter(id=each.id).update(disqualification=verdict)
        for board in boards:
            restand(board, each.id)
    for board in boards:
        switch_if_whole(board)
    _announce_verdict(
        actor, team.challenge, team, team.name, verdict, reverse("team", args=[team.challenge.slug])
    )


@transaction.atomic
def decide(actor: User, challenge: Challenge, user: User, is_approved: bool) -> None:
    approval = Approval.APPROVED if is_approved else Approval.DECLINED
    challenge.registrations.update_or_create(user=user, defaults={"approval": approval})
    template = gettext_noop("Approved %(name)s.") if is_approved else gettext_noop("Declined %(name)s.")
    record(challenge, actor, approval, template, name=user.username)
    admitted, refused = (
        gettext_noop("You may now take part."),
        gettext_noop("The organizers have not admitted you to this challenge."),
    )
    notify(
        [user],
        lambda: (challenge.title, gettext(admitted if is_approved else refused)),
        reverse("team", args=[challenge.slug]),
    )


@transaction.atomic
def grant(actor: User, team: Team, board: Board, submissions: int, compute_minutes: int) -> None:
    if not 0 < max(submissions, compute_minutes) <= LARGEST_GRANT:
        raise Refusal(
            "bad_grant",
            gettext_noop("Give a number of submissions or minutes, from 1 to %(most)s."),
            most=LARGEST_GRANT,
        )
    team.grants.create(
        track=board.track, round=board.round, submissions=submissions, compute_minutes=compute_minutes
    )
    template = gettext_noop(
        "Granted %(team)s %(submissions)s more submissions and %(minutes)s more minutes on %(board)s."
    )
    values = {"submissions": submissions, "minutes": compute_minutes}
    record(
        team.challenge,
        actor,
        "granted",
        template,
        team=quote(team.name),
        board=f"{board.track.slug}, {board.round.slug}",
        **values,
    )
    notify(
        team.members,
        lambda: (team.challenge.title, gettext(template) % {"team": team.name, "board": board, **values}),
        reverse("team", args=[team.challenge.slug]),
    )


def remove_member(actor: User, challenge: Challenge, user: User) -> None:
    """The team keeps its entries, and the person may start afresh."""
    with changing_teams(user, challenge):
        if membership := user.memberships.filter(challenge=challenge).select_related("team").first():
            membership.delete()
            if not membership.team.memberships.exists():
                membership.team.invitations.all().delete()
            template = gettext_noop("Took %(name)s out of the team %(team)s.")
            record(
                challenge, actor, "removed", template, name=user.username, team=quote(membership.team.name)
            )


@transaction.atomic
def issue_reset(actor: User, challenge: Challenge, user: User) -> str:
    """The link opens the whole account, so its issuer must already see all that the account can."""
    if settings.SENDS_MAIL and user.email:
        raise Refusal(
            "has_mail",
            gettext_noop("%(name)s can ask for a link by mail, on the login page."),
            name=quote(user.username),
        )
    own = actor.organized.values("id")
    if (
        user.is_organizer
        or user.memberships.exclude(challenge__in=own)
        or user.registrations.exclude(challenge__in=own)
        or user.invitations.exclude(team__challenge__in=own)
    ):
        template = gettext_noop(
            "%(name)s is an organizer, or takes part in a challenge that is not yours. The site's "
            "operator can reset the account with: avboard user reset"
        )
        raise Refusal("not_yours_to_reset", template, name=quote(user.username))
    record(
        challenge,
        actor,
        "reset",
        gettext_noop("Issued a password-reset link for %(name)s."),
        name=user.username,
    )
    return reset_path(user, by_organizer=True)


@transaction.atomic
def post_notice(actor: User, challenge: Challenge, texts: dict[str, str]) -> None:
    if not (
        texts := {
            language: text for language in texts if (text := paragraphs(texts[language], LONGEST_NOTICE))
        }
    ):
        raise Refusal("empty_notice", gettext_noop("Write the notice in at least one language."))
    challenge.notices.create(texts=texts)
    record(
        challenge,
        actor,
        "notice",
        gettext_noop("Posted a notice: %(text)s"),
        text=quote(in_readers_language(texts)),
    )
    declined = challenge.registrations.filter(approval=Approval.DECLINED).values("user")
    readers = entrants_of(challenge).exclude(id__in=declined)
    notify(readers, lambda: (challenge.title, in_readers_language(texts)), challenge.get_absolute_url())


def reveal(actor: User, round_: Round) -> None:
    if round_.closes and round_.state != "closed":
        raise Refusal(
            "round_open", gettext_noop("The round has not closed, so teams could still use what you reveal.")
        )
    challenge = round_.challenge
    values = deepcopy(before := challenge.definition.values)
    next(table for table in values["rounds"] if table["slug"] == round_.slug)["revealed"] = True
    apply_as(actor, values, based_on=before)
    if not round_.revealed:
        said = gettext_noop("The scores of “%(round)s” are revealed.")
        notify(
            entrants_of(challenge),
            lambda: (challenge.title, gettext(said) % {"round": round_.title}),
            challenge.get_absolute_url(),
        )


def entrants_of(challenge: Challenge) -> QuerySet[User]:
    members = challenge.teams.values("memberships__user")
    return User.objects.filter(Q(id__in=members) | Q(id__in=challenge.registrations.values("user")))


def _reason(given: str | None) -> str:
    if given is not None and not (given := paragraphs(given, LONGEST_REASON)):
        raise Refusal("no_reason", gettext_noop("Give a reason. The team will read it."))
    return given or ""


def _announce_verdict(
    actor: User, challenge: Challenge, team: Team | None, what: str, reason: str, path: str
) -> None:
    template = (
        gettext_noop("Disqualified %(what)s: %(reason)s") if reason else gettext_noop("Reinstated %(what)s.")
    )
    values = {"what": quote(what), "reason": reason}
    record(challenge, actor, "disqualified" if reason else "reinstated", template, **values)
    notify(team.members if team else (), lambda: (challenge.title, gettext(template) % values), path)
