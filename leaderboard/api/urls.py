from django.urls import path, re_path
from django.views.generic import TemplateView
from drf_spectacular.views import SpectacularAPIView

from leaderboard.api import challenges, organizing, results, submissions, taking_part, uploads
from leaderboard.api.errors import unknown_address

TRACK = "v1/challenges/<slug:challenge>/tracks/<slug:track>/"

urlpatterns = [
    path("v1/challenges/", challenges.challenges, name="api_challenges"),
    path("v1/challenges/<slug:challenge>/", challenges.challenge, name="api_challenge"),
    path("v1/challenges/<slug:challenge>/definition/", organizing.definition, name="api_definition"),
    path("v1/challenges/<slug:challenge>/registration/", taking_part.registration, name="api_registration"),
    path("v1/assets/", organizing.assets, name="api_assets"),
    path("v1/assets/uploads/", organizing.begin_asset, name="api_begin_asset"),
    path(TRACK + "inputs/", taking_part.inputs, name="api_inputs"),
    path(TRACK + "board/", challenges.board, name="api_board"),
    path(TRACK + "export.<slug:suffix>", results.export, name="api_export"),
    path("v1/compare/", results.compare, name="api_compare"),
    path(TRACK + "runtimes/", challenges.runtimes, name="api_runtimes"),
    path(TRACK + "submissions/", uploads.submit, name="api_submit"),
    path(TRACK + "check/", uploads.check, name="api_check"),
    path(TRACK + "uploads/", uploads.begin, name="api_begin_upload"),
    path("v1/uploads/<uuid:id>/", uploads.upload, name="api_upload"),
    path("v1/uploads/<uuid:id>/submit/", uploads.finish, name="api_finish_upload"),
    path("v1/submissions/", submissions.own, name="api_submissions"),
    path("v1/submissions/<int:id>/", submissions.detail, name="api_submission"),
    path("v1/submissions/<int:id>/submit/", uploads.submit_trial, name="api_submit_trial"),
    path("v1/submissions/<int:id>/cancel/", submissions.cancel, name="api_cancel"),
    path("v1/submissions/<int:id>/withdraw/", submissions.withdraw, name="api_withdraw"),
    path("v1/me/", submissions.account, name="api_account"),
    re_path("^v1/", unknown_address, name="api_unknown"),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", TemplateView.as_view(template_name="api/docs.html"), name="api_docs"),
]
