"""The rate limits on accounts. allauth's own need a shared cache, and cannot say how long to wait."""

import unicodedata
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from http import HTTPStatus
from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from leaderboard.monitoring.throttling import spend

View = Callable[[HttpRequest], HttpResponse]

# What one household or machine commonly gets.
IPV6_PREFIX = 64
KNOWN_BROWSER = "known_browser"
KNOWN_FOR = timedelta(days=365)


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

    def counted(request: HttpRequest) -> HttpResponse:
        if request.method not in ("POST", "PUT"):
            return view(request)
        response = limit(view, request)
        if request.user.is_authenticated:
            know_browser(response, request.user.get_username())
        return response

    return counted


def by_logins(view: View, request: HttpRequest) -> HttpResponse:
    spend("login", address_of(request))
    return by_wrong_passwords(view, request)


def by_wrong_passwords(view: View, request: HttpRequest) -> HttpResponse:
    """Each is counted first and forgiven later, so that simultaneous guesses count too."""
    account = _account(request.user.get_username() or request.POST.get("login", ""))
    cookie = request.get_signed_cookie(KNOWN_BROWSER, None, account, KNOWN_FOR)
    is_known = request.user.is_authenticated or bool(cookie)
    with ExitStack() as refunds:
        # The tighter limit, so that one address cannot use up the account's.
        refunds.callback(spend("password", account, is_known, address_of(request)))
        refunds.callback(spend("account", account, is_known))
        if (response := view(request)).status_code != HTTPStatus.FOUND:
            refunds.pop_all()
    return response


def by_new_accounts(view: View, request: HttpRequest) -> HttpResponse:
    refund = spend("signup", address_of(request))
    if (response := view(request)).status_code != HTTPStatus.FOUND:
        refund()
    return response


def know_browser(response: HttpResponse, username: str) -> None:
    """The owner's browsers are counted apart, so that strangers' guesses cannot lock the owner out."""
    response.set_signed_cookie(
        KNOWN_BROWSER,
        "yes",
        _account(username),
        max_age=KNOWN_FOR,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def _account(username: str) -> str:
    return unicodedata.normalize("NFKC", username).strip().upper().casefold()
