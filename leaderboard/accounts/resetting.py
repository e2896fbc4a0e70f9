"""Password-reset links, whether they go by mail or through an organizer's hands."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import PasswordResetConfirmView
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse, reverse_lazy
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext

from leaderboard.accounts.limiting import require_mail_allowance
from leaderboard.accounts.models import User
from leaderboard.mail.outbox import notify
from leaderboard.pages import reporting
from leaderboard.refusals import one_line


def reset_path(user: User) -> str:
    return reverse(
        "reset_password",
        args=[urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)],
    )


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
    success_url = reverse_lazy("account_login")

    def form_valid(self, form: Any) -> HttpResponse:
        form.user.tokens.all().delete()
        messages.success(self.request, gettext("Your password is changed, and your API tokens are revoked."))
        return super().form_valid(form)


def _mail_link(user: User) -> None:
    def compose() -> tuple[str, str]:
        body = gettext(
            "This link lets %(name)s choose a new password, once, within a day. If you did not ask for "
            "it, do nothing."
        )
        return gettext("Choose a new password"), body % {"name": user.username}

    notify([user], compose, reset_path(user))
