"""Password-reset links, whether they go by mail or through an organizer's hands."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.contrib.auth.views import PasswordResetConfirmView
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext

from leaderboard.accounts.limiting import know_browser, require_mail_allowance
from leaderboard.accounts.models import User
from leaderboard.mail.outbox import notify
from leaderboard.pages import reporting
from leaderboard.refusals import one_line


class _WhileTiesStayTheSame(PasswordResetTokenGenerator):
    """An organizer's link ends once the account can see more than when it was issued."""

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        ties = [
            sorted(found.values_list("id", flat=True))
            for found in (user.memberships, user.registrations, user.invitations)
        ]
        return f"{super()._make_hash_value(user, timestamp)} {user.is_organizer} {ties}"


class _EitherKind(PasswordResetTokenGenerator):
    def check_token(self, user: Any, token: str | None) -> bool:
        return super().check_token(user, token) or _WhileTiesStayTheSame().check_token(user, token)


def reset_path(user: User, by_organizer: bool = False) -> str:
    token = (_WhileTiesStayTheSame() if by_organizer else _EitherKind()).make_token(user)
    return reverse("reset_password", args=[urlsafe_base64_encode(str(user.pk).encode()), token])


def ask_for_link(request: HttpRequest) -> HttpResponse:
    if request.method != "POST" or not settings.SENDS_MAIL:
        return render(request, "account/password_reset.html")
    with reporting(request, gettext("If that account has a confirmed address, a link is on its way.")):
        require_mail_allowance(request)
        given = one_line(request.POST.get("account", ""), 254)
        for user in User.objects.filter(Q(username__iexact=given) | Q(email__iexact=given)).exclude(email=""):
            _mail_link(user)
    return redirect("account_reset_password")


class ChoosePassword(PasswordResetConfirmView):
    template_name = "account/password_choose.html"
    token_generator = _EitherKind()
    success_url = reverse_lazy("account_login")

    def form_valid(self, form: Any) -> HttpResponse:
        form.user.tokens.all().delete()
        messages.success(self.request, gettext("Your password is changed, and your API tokens are revoked."))
        know_browser(response := super().form_valid(form), form.user.username)
        return response


def _mail_link(user: User) -> None:
    def compose() -> tuple[str, str]:
        body = gettext(
            "This link lets %(name)s choose a new password, once, within a day. If you did not ask for "
            "it, do nothing."
        )
        return gettext("Choose a new password"), body % {"name": user.username}

    notify([user], compose, reset_path(user))
