"""A person's language and mail address."""

from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import get_language, gettext, gettext_lazy, gettext_noop
from django.views import i18n
from django.views.decorators.cache import never_cache

from evaluator.messages import Refusal
from leaderboard.accounts.limiting import require_mail_allowance
from leaderboard.accounts.models import User
from leaderboard.mail.outbox import write
from leaderboard.pages import reporting, user_of

SALT = "avboard.email"


class EmailForm(forms.Form):
    email = forms.EmailField(
        label=gettext_lazy("Mail address"),
        help_text=gettext_lazy(
            "For invitations, organizers' notices and a forgotten password. Empty it to get no mail."
        ),
        max_length=254,
        required=False,
    )


def set_language(request: HttpRequest) -> HttpResponse:
    if (language := request.POST.get("language")) in dict(settings.LANGUAGES):
        User.objects.filter(id=request.user.pk or 0).update(language=language)
    return i18n.set_language(request)


@login_required
@never_cache
def email(request: HttpRequest) -> HttpResponse:
    if not settings.SENDS_MAIL:
        raise Http404
    user = user_of(request)
    form = EmailForm(request.POST or None, initial={"email": user.email}, label_suffix="")
    if not form.is_valid():
        return render(request, "account/email.html", {"form": form})
    if not (address := form.cleaned_data["email"]):
        with reporting(request, gettext("Saved.")):
            User.objects.filter(id=user.id).update(email="")
        return redirect("account_email")
    with reporting(request, gettext("A letter is on its way. Open its link to confirm the address.")):
        require_mail_allowance(request)
        body = gettext(
            "Open this link to get mail for the account %(name)s. If that is not yours, do nothing."
        )
        path = reverse("confirm_email", args=[signing.dumps([user.id, address], salt=SALT)])
        write(address, lambda: (gettext("Confirm your address"), body % {"name": user.username}), path)
    return redirect("account_email")


@login_required
def confirm_email(request: HttpRequest, token: str) -> HttpResponse:
    with reporting(request, gettext("Your address is confirmed.")):
        try:
            id_, address = signing.loads(token, salt=SALT, max_age=settings.PASSWORD_RESET_TIMEOUT)
        except signing.BadSignature:
            id_ = None
        if id_ != request.user.pk:
            raise Refusal("bad_link", gettext_noop("That link has expired, or is for another account."))
        User.objects.filter(id=id_).update(email=address, language=get_language())
    return redirect("home")
