from django.urls import path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from leaderboard.api import challenges, organizing, results, submissions, taking_part, uploads
from leaderboard.api.errors import unknown_address

TRACK = "v1/challenges/<slug:challenge>/tracks/<slug:track>/"

urlpatterns = [
    path("v1/challenges/", challenges.challenges),
    path("v1/challenges/<slug:challenge>/", challenges.challenge),
    path("v1/challenges/<slug:challenge>/definition/", organizing.definition),
    path("v1/challenges/<slug:challenge>/registration/", taking_part.registration),
    path("v1/assets/", organizing.assets),
    path("v1/assets/uploads/", organizing.begin_asset, name="api_begin_asset"),
    path(TRACK + "inputs/", taking_part.inputs),
    path(TRACK + "board/", challenges.board, name="api_board"),
    path(TRACK + "export.<slug:suffix>", results.export),
    path("v1/compare/", results.compare),
    path(TRACK + "runtimes/", challenges.runtimes, name="api_runtimes"),
    path(TRACK + "submissions/", uploads.submit, name="api_submit"),
    path(TRACK + "check/", uploads.check),
    path(TRACK + "uploads/", uploads.begin, name="api_begin_upload"),
    path("v1/uploads/<uuid:id>/", uploads.upload),
    path("v1/uploads/<uuid:id>/submit/", uploads.finish),
    path("v1/submissions/", submissions.own),
    path("v1/submissions/<int:id>/", submissions.detail),
    path("v1/submissions/<int:id>/submit/", uploads.submit_trial),
    path("v1/submissions/<int:id>/cancel/", submissions.cancel),
    path("v1/submissions/<int:id>/withdraw/", submissions.withdraw),
    path("v1/me/", submissions.account),
    re_path("^v1/", unknown_address),
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerView.as_view(url_name="schema"), name="api_docs"),
]
