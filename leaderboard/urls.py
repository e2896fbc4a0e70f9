from allauth.account import views as allauth
from django.urls import include, path
from django.views.generic import TemplateView

from leaderboard.accounts import views as accounts
from leaderboard.boards import views as boards
from leaderboard.challenges import views as challenges
from leaderboard.submissions import views as submissions

TRACK = "challenges/<slug:challenge>/tracks/<slug:track>/"

urlpatterns = [
    path("", challenges.home, name="home"),
    path("challenges/<slug:challenge>/", challenges.overview, name="challenge"),
    path(TRACK, boards.board, name="board"),
    path(TRACK + "submit/", submissions.submit, name="submit"),
    path("submissions/", submissions.own, name="submissions"),
    path("submissions/<int:id>/", submissions.detail, name="submission"),
    path("submissions/<int:id>/submit/", submissions.submit_trial, name="submit_trial"),
    # allauth's other pages need a mail server.
    path("accounts/signup/", allauth.signup, name="account_signup"),
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/password/change/", allauth.password_change, name="account_change_password"),
    path(
        "accounts/password/reset/",
        TemplateView.as_view(template_name="account/password_reset.html"),
        name="account_reset_password",
    ),
    path("accounts/tokens/", accounts.tokens, name="tokens"),
    path("accounts/tokens/<int:id>/revoke/", accounts.revoke_token, name="revoke_token"),
    path("api/", include("leaderboard.api.urls")),
]
