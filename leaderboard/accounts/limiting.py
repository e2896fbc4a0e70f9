"""The rate limits on accounts. allauth's own need a shared cache, and cannot say how long to wait."""

import unicodedata
from collections.abc import Callable
from contextlib import ExitStack
from http import HTTPStatus
from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from leaderboard.monitoring.throttling import spend

View = Callable[[HttpRequest], HttpResponse]

# What one household or machine commonly gets.
IPV6_PREFIX = 64


def address_of(request: HttpRequest) -> str:
    """Our proxy adds the last address. Those before it are the visitor's own word."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.PUBLIC_URL else ""
    try:
        address = ip_address(forwarded.rpartition(",")[2].strip())
    except ValueError:
        return str(request.META.get("REMOTE_ADDR", ""))
    if not isinstance(address, IPv6Address):
        return str(address)
    return str(address.ipv4_mapped or ip_network((int(address), IPV6_PREFIX), strict=False))


def require_mail_allowance(request: HttpRequest) -> None:
    """For the letters that anyone can have sent."""
    spend("mail", request.user.pk or address_of(request))


def limited(view: View, limit: Callable[[View, HttpRequest], HttpResponse]) -> View:
    """Looking at the form is free. allauth takes a PUT as it takes a POST."""
    return lambda request: limit(view, request) if request.method in ("POST", "PUT") else view(request)


def by_logins(view: View, request: HttpRequest) -> HttpResponse:
    spend("login", address_of(request))
    return by_wrong_passwords(view, request)


def by_wrong_passwords(view: View, request: HttpRequest) -> HttpResponse:
    """Each is counted first and forgiven later, so that simultaneous guesses count too."""
    username = request.user.get_username() or request.POST.get("login", "")
    account = unicodedata.normalize("NFKC", username).strip().upper().casefold()
    with ExitStack() as refunds:
        # The tighter limit, so that one address cannot use up the account's and lock its owner out.
        refunds.callback(spend("password", account, address_of(request)))
        refunds.callback(spend("account", account))
        if (response := view(request)).status_code != HTTPStatus.FOUND:
            refunds.pop_all()
    return response


def by_new_accounts(view: View, request: HttpRequest) -> HttpResponse:
    refund = spend("signup", address_of(request))
    if (response := view(request)).status_code != HTTPStatus.FOUND:
        refund()
    return response
