from allauth.account import views as allauth
from django.urls import include, path

from leaderboard.accounts import limiting, preferences, resetting
from leaderboard.accounts import views as accounts
from leaderboard.accounts.limiting import limited
from leaderboard.analysis import views as analysis
from leaderboard.boards import views as boards
from leaderboard.challenges import views as challenges
from leaderboard.charts import views as charts
from leaderboard.comparisons import views as comparisons
from leaderboard.desk import editing, uploading
from leaderboard.desk import views as desk
from leaderboard.exports import views as exports
from leaderboard.inputs import views as inputs
from leaderboard.monitoring import errors
from leaderboard.monitoring import views as monitoring
from leaderboard.submissions import entry_views
from leaderboard.submissions import views as submissions
from leaderboard.teams import views as teams

CHALLENGE = "challenges/<slug:challenge>/"
TRACK = CHALLENGE + "tracks/<slug:track>/"
DESK = CHALLENGE + "desk/"

handler400 = errors.bad_request
handler500 = errors.server_error

urlpatterns = [
    path("", challenges.home, name="home"),
    path(CHALLENGE, challenges.overview, name="challenge"),
    path(CHALLENGE + "pages/<slug:slug>/", challenges.page, name="page"),
    path(CHALLENGE + "team/", teams.team, name="team"),
    path(TRACK, boards.board, name="board"),
    path(TRACK + "submit/", submissions.submit, name="submit"),
    path(TRACK + "inputs/", inputs.inputs, name="inputs"),
    path(TRACK + "charts/", charts.page, name="charts"),
    path(TRACK + "charts/<slug:name>.svg", charts.of_board, name="board_chart"),
    path(TRACK + "export/", exports.page, name="export"),
    path(TRACK + "export.<slug:suffix>", exports.download, name="export_file"),
    path("compare/", comparisons.compare, name="compare"),
    path("published/", boards.published, name="published"),
    path("submissions/", submissions.own, name="submissions"),
    path("submissions/<int:id>/", entry_views.detail, name="submission"),
    path("submissions/<int:id>/file/", entry_views.file, name="submission_file"),
    path("results/<int:id>/", entry_views.result, name="result"),
    path("results/<int:id>/<slug:name>.svg", charts.of_entry, name="entry_chart"),
    path("submissions/<int:id>/analysis/", analysis.analysis, name="analysis"),
    path("organize/", uploading.organize, name="organize"),
    path("organize/new/", editing.create, name="new_challenge"),
    path(DESK, desk.overview, name="desk"),
    path(DESK + "submissions/", desk.submissions, name="desk_submissions"),
    path(DESK + "entrants/", desk.entrants, name="desk_entrants"),
    path(DESK + "teams/<int:id>/", desk.team, name="desk_team"),
    path(DESK + "audit/", desk.audit, name="desk_audit"),
    path(DESK + "file/", editing.as_file, name="desk_file"),
    path(DESK + "settings/", editing.settings, name="desk_settings"),
    path(DESK + "settings/<slug:kind>/", editing.section, name="desk_section"),
    path(DESK + "settings/<slug:kind>/<slug:slug>/", editing.section, name="desk_section"),
    path("accounts/signup/", limited(allauth.signup, limiting.by_new_accounts), name="account_signup"),
    path("accounts/login/", limited(allauth.login, limiting.by_logins), name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path(
        "accounts/password/change/",
        limited(allauth.password_change, limiting.by_wrong_passwords),
        name="account_change_password",
    ),
    path("accounts/password/reset/", resetting.ask_for_link, name="account_reset_password"),
    path(
        "accounts/password/reset/<uidb64>/<token>/", resetting.ChoosePassword.as_view(), name="reset_password"
    ),
    path("accounts/email/", preferences.email, name="account_email"),
    path("accounts/email/<token>/", preferences.confirm_email, name="confirm_email"),
    path("accounts/tokens/", accounts.tokens, name="tokens"),
    path("accounts/tokens/<int:id>/revoke/", accounts.revoke_token, name="revoke_token"),
    path("language/", preferences.set_language, name="set_language"),
    path("health/", monitoring.health, name="health"),
    path("metrics/", monitoring.metrics, name="metrics"),
    path("api/", include("leaderboard.api.urls")),
]
