from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext, gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from leaderboard.accounts.models import Token
from leaderboard.accounts.tokens import issue_token
from leaderboard.monitoring.throttling import spend
from leaderboard.pages import site_address, user_of


class TokenForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("Where will you use it?"), max_length=100, required=False)


@login_required
@never_cache
def tokens(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form, secret = TokenForm(request.POST or None), None
    if request.method == "POST" and form.is_valid():
        spend("token", user.id)
        secret = issue_token(user, form.cleaned_data["name"] or gettext("Unnamed"))
        form = TokenForm()
    context = {"form": form, "secret": secret, "tokens": user.tokens.order_by("-created_at")}
    return render(request, "account/tokens.html", context | {"site": site_address(request)})


@login_required
@require_POST
def revoke_token(request: HttpRequest, id: int) -> HttpResponse:
    get_object_or_404(Token, id=id, user=request.user).delete()
    messages.success(request, gettext("The token is revoked."))
    return redirect("tokens")
