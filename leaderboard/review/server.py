"""Serves the review page on 127.0.0.1, with Django but without the service's settings or database."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application

from evaluator.datasets.alignment.ledger import Ledger
from evaluator.messages import Refusal
from leaderboard.locations import PACKAGE, shipped


@contextmanager
def listening(ledger: Ledger, port: int) -> Iterator[ThreadedWSGIServer]:
    settings.configure(
        ALIGNMENT_LEDGER=ledger,
        ALLOWED_HOSTS=["127.0.0.1", "localhost"],
        SECRET_KEY=secrets.token_urlsafe(),
        ROOT_URLCONF="leaderboard.review.views",
        # No cookie is used, so the secret link is also what stops a forged request.
        MIDDLEWARE=[
            "django.middleware.security.SecurityMiddleware",
            "django.middleware.locale.LocaleMiddleware",
            "django.middleware.common.CommonMiddleware",
        ],
        LANGUAGE_CODE="en",
        LANGUAGES=[("en", "English"), ("zh-hans", "简体中文")],
        LOCALE_PATHS=[PACKAGE / "locale"],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "DIRS": [shipped("templates")],
                "OPTIONS": {"builtins": ["django.templatetags.i18n"]},
            }
        ],
        # Only failures are logged, since each address holds a token.
        LOGGING={
            "version": 1,
            "handlers": {"stderr": {"class": "logging.StreamHandler", "level": "ERROR"}},
            "loggers": {"django.request": {"handlers": ["stderr"]}, "django.server": {"level": "CRITICAL"}},
        },
    )
    try:
        server = ThreadedWSGIServer(("127.0.0.1", port), WSGIRequestHandler)
    except OSError as error:
        template = "Cannot listen on port %(port)s: %(reason)s. Choose another with --port."
        raise Refusal("port_in_use", template, port=str(port), reason=str(error.strerror)) from None
    with server, suppress(KeyboardInterrupt):
        server.set_app(get_wsgi_application())
        yield server
