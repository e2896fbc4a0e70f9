from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from evaluator.messages import Refusal
from leaderboard.accounts.models import User
from leaderboard.accounts.resetting import reset_path
from leaderboard.accounts.users import add_user
from leaderboard.monitoring.models import RateWindow
from leaderboard.monitoring.rates import Rate, rates_from_environment
from leaderboard.monitoring.throttling import spend
from leaderboard.refusals import TooOften
from tests.service.scene import API, TRACK, Entrant, hypotheses

pytestmark = pytest.mark.usefixtures("scene")

TWICE = Rate(2, 10)


def log_in(name, password, address="192.0.2.1", **headers):
    form = {"login": name, "password": password}
    return Client(REMOTE_ADDR=address).post("/accounts/login/", form, headers=headers)


def sign_up(name, password="lip-reader-9", client=None, **headers):
    form = {"username": name, "password1": password, "password2": password}
    return (client or Client()).post("/accounts/signup/", form, headers=headers)


def assert_limited(reply):
    assert reply.status_code == 429
    assert 0 < int(reply["Retry-After"]) <= 600
    assert "limit of 2 tries in 10 min" in reply.text


def test_wrong_passwords_stop_an_address_and_only_many_addresses_stop_the_account(settings):
    settings.RATES = {"password": TWICE, "account": Rate(3, 10)}
    password = add_user("lab").password
    assert [log_in("lab", password).status_code for _ in range(4)] == [302] * 4
    assert [log_in(name, "guess").status_code for name in ("lab", " LAB", "Lab")] == [200, 200, 429]
    assert_limited(log_in("lab", password))
    assert log_in("classmate", "a typo").status_code == 200
    assert log_in("lab", password, "192.0.2.2").status_code == 302
    log_in("lab", "guess", "192.0.2.3")
    assert log_in("lab", password, "192.0.2.4").status_code == 429

    RateWindow.objects.update(ends_at=timezone.now())
    assert log_in("lab", password).status_code == 302
    assert RateWindow.objects.count() == 2


def test_strangers_cannot_lock_out_a_browser_that_the_owner_has_used(settings):
    settings.RATES = {"password": TWICE, "account": TWICE}
    owner, stranger = Client(REMOTE_ADDR="192.0.2.1"), Client()
    for browser, name in ((owner, "Lab"), (stranger, "other")):
        sign_up(name, client=browser)
        del browser.cookies["sessionid"]
    stranger.post("/accounts/password/change/", {"login": "lab"})
    assert [log_in("lab", "guess").status_code for _ in range(3)] == [200, 200, 429]

    def tries(browser, password="lip-reader-9"):
        reply = browser.post("/accounts/login/", {"login": "lab", "password": password})
        browser.cookies.pop("sessionid", None)
        return reply.status_code

    assert (tries(stranger), tries(owner)) == (429, 302)
    link = stranger.get(reset_path(User.objects.get(username="Lab"))).url
    stranger.post(link, dict.fromkeys(("new_password1", "new_password2"), "lip-reader-9"))
    assert tries(stranger) == 302
    assert [tries(owner, "guess") for _ in range(3)] == [200, 200, 429]


def test_guessing_the_old_password_is_limited_too(settings):
    settings.RATES, lab = {"password": TWICE}, Entrant("lab")
    *_, last = (lab.post("/accounts/password/change/", {"oldpassword": "guess"}) for _ in range(3))
    assert_limited(last)


@pytest.mark.parametrize(
    ("public_url", "forwarded", "is_one_visitor"),
    [
        ("", "192.0.2.%s", True),
        ("http://testserver", "192.0.2.%s", False),
        ("http://testserver", "192.0.2.%s, 198.51.100.7", True),
        ("http://testserver", "2001:db8::%s", True),
        ("http://testserver", "::ffff:192.0.2.%s", False),
    ],
)
def test_only_our_proxy_says_who_is_asking(settings, public_url, forwarded, is_one_visitor):
    settings.RATES, settings.PUBLIC_URL = {"login": TWICE}, public_url
    replies = [log_in("", "", x_forwarded_for=forwarded % number).status_code for number in range(3)]
    assert replies == [200, 200, 429 if is_one_visitor else 200]


@pytest.mark.parametrize("accept", ["text/html", "application/json"])
def test_only_accounts_that_are_made_count_as_sign_ups(settings, accept):
    settings.RATES = {"signup": TWICE}
    assert sign_up("a", "short", accept=accept).status_code == 200
    assert [sign_up(name, accept=accept).status_code for name in "ab"] == [302, 302]
    assert_limited(sign_up("c", accept=accept))
    assert User.objects.count() == 2


def test_every_way_to_upload_shares_a_users_limit(scene, settings):
    scene.apply()
    settings.RATES = dict.fromkeys(("upload", "check", "token"), TWICE)
    lab = Entrant("lab", is_organizer=True)
    assert [lab.send(hypotheses()).status_code, lab.send(b"refused").status_code] == [201, 400]
    for path in (API + "submissions/", API + "uploads/", "/api/v1/assets/", "/api/v1/assets/uploads/"):
        assert_limited(reply := lab.send(hypotheses(), path))
        assert reply.json()["code"] == "rate_limited"
    for path in (TRACK + "submit/", "/organize/"):
        assert_limited(lab.send(hypotheses(), path))
    for path in (API + "check/", "/accounts/tokens/"):
        assert [lab.send(hypotheses(), path, name="a").status_code for _ in range(2)] == [200, 200]
        assert_limited(lab.send(hypotheses(), path, name="a"))
    assert (len(scene.uploads()), lab.user.tokens.count()) == (1, 3)
    assert Entrant("classmate").send(hypotheses()).status_code == 201


def test_simultaneous_tries_neither_pass_the_limit_nor_are_refused_below_it(settings):
    def is_let_through(_):
        with suppress(TooOften):
            try:
                return bool(spend("upload", 1))
            finally:
                connection.close()

    settings.RATES = {"upload": Rate(5, 10)}
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(is_let_through, range(12))).count(True) == 5


def test_the_operator_changes_a_limit_or_turns_it_off(monkeypatch):
    monkeypatch.setenv("AVBOARD_RATE_LOGIN", "7/12h")
    monkeypatch.setenv("AVBOARD_RATE_UPLOAD", "off")
    assert (rates_from_environment()["login"], rates_from_environment().get("upload")) == (Rate(7, 720), None)
    monkeypatch.setenv("AVBOARD_RATE_CHECK", "often")
    with pytest.raises(Refusal, match="AVBOARD_RATE_CHECK must be"):
        rates_from_environment()
