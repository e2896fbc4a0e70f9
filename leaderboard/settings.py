"""Settings, all from the environment. docs/operating.md and docs/monitoring.md list the variables."""

from importlib.metadata import version
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.http.request import split_domain_port

from evaluator.limits import Limits
from evaluator.messages import Refusal
from leaderboard.environment import duration, origin, text, whole_number
from leaderboard.locations import PACKAGE, data_folder, private_file, shipped, stored_secret_key
from leaderboard.monitoring.logs import logging_from_environment
from leaderboard.monitoring.rates import rates_from_environment

django_stubs_ext.monkeypatch()
env = environ.Env()

DATA_DIR = data_folder()
LIMITS = Limits.from_environment()
LEASE_SECONDS = duration("AVBOARD_LEASE_SECONDS", 15)
JOBS = whole_number("AVBOARD_JOBS", 0)
UNFINISHED_UPLOADS = whole_number("AVBOARD_UNFINISHED_UPLOADS", 3, least=1)
UPLOAD_KEEP_HOURS = duration("AVBOARD_UPLOAD_KEEP_HOURS", 48)
MIN_FREE_MB = whole_number("AVBOARD_MIN_FREE_MB", 1024)
BUCKET = text("AVBOARD_BUCKET")
REDIS_URL = text("REDIS_URL")
PUBLIC_URL = origin("AVBOARD_PUBLIC_URL")
WEB_PROCESSES = whole_number("AVBOARD_WEB_PROCESSES", 2, least=1)
METRICS_TOKEN = text("AVBOARD_METRICS_TOKEN")
RATES = rates_from_environment()

DEBUG = False
SECRET_KEY = text("AVBOARD_SECRET_KEY") or stored_secret_key(DATA_DIR)
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(split_domain_port(urlsplit(PUBLIC_URL).netloc)[0])
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_HSTS_SECONDS = whole_number("AVBOARD_HSTS_DAYS", 180) * 24 * 3600
# HSTS for subdomains, and preloading, which requires it. On a host such as cs.example.edu they would cut off
# every plain-HTTP host below it, for months and beyond recall. That is for the domain's owner to choose.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **{kind: ["'none'"] for kind in ("default-src", "base-uri", "frame-ancestors")},
        **{kind: ["'self'"] for kind in ("script-src", "style-src", "connect-src", "form-action")},
        # The analysis carries its spectrograms and sounds inside the page.
        **{kind: ["'self'", "data:"] for kind in ("img-src", "media-src")},
        "style-src-attr": ["'unsafe-inline'"],  # Markdown aligns a table's cells with it.
    }
}

if text("DATABASE_URL"):
    DATABASES = {"default": env.db("DATABASE_URL")}
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": private_file(DATA_DIR / "avboard.sqlite3"),
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
    }
DATABASES["default"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "leaderboard.accounts",
    "leaderboard.challenges",
    "leaderboard.teams",
    "leaderboard.submissions",
    "leaderboard.boards",
    "leaderboard.uploads",
    "leaderboard.files",
    "leaderboard.desk",
    "leaderboard.mail",
    "leaderboard.monitoring",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "leaderboard.monitoring.traffic.observe",
    "leaderboard.monitoring.views.answer_probes",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "leaderboard.monitoring.errors.AnswerRefusals",
]
ROOT_URLCONF = "leaderboard.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [shipped("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "leaderboard.context.site",
            ],
            "builtins": ["django.templatetags.i18n", "django.templatetags.static", "leaderboard.filters"],
        },
    }
]

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [PACKAGE / "locale"]
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
TIME_ZONE = "UTC"

CACHES = {
    name: {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "LOCATION": name, "TIMEOUT": seconds}
    for name, seconds in (("default", 300), ("derived", None))
}

STATIC_URL = "/static/"
STATICFILES_DIRS = [PACKAGE / "static"]
WHITENOISE_USE_FINDERS = True
MEDIA_ROOT = DATA_DIR / "files"
STORAGES = {
    "default": {
        "BACKEND": "leaderboard.files.bucket.BucketStorage"
        if BUCKET
        else "leaderboard.files.disk.DiskStorage"
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
# Only the upload views, once they know the user and the size, let a request write to disk.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
DEMO_USERNAME = "demo-guest"
ACCOUNT_ADAPTER = "leaderboard.accounts.adapter.PagesOnly"
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_USERNAME_BLACKLIST = [DEMO_USERNAME]
ACCOUNT_RATE_LIMITS = False  # leaderboard/accounts/limiting.py has ours.
PASSWORD_RESET_TIMEOUT = 24 * 3600

SENDS_MAIL = bool(text("EMAIL_URL"))
if SENDS_MAIL and not PUBLIC_URL:
    raise Refusal("bad_setting", "Mail links to the site, so EMAIL_URL needs AVBOARD_PUBLIC_URL too.")
if SENDS_MAIL and urlsplit(text("EMAIL_URL")).scheme not in env.EMAIL_SCHEMES:
    raise Refusal("bad_setting", "EMAIL_URL must begin with smtp+tls://, smtp+ssl:// or smtp://")
vars().update(env.email_url("EMAIL_URL") if SENDS_MAIL else env.email_url_config("dummymail://"))
EMAIL_TIMEOUT = 30
DEFAULT_FROM_EMAIL = text("AVBOARD_MAIL_FROM") or f"avboard@{urlsplit(PUBLIC_URL).hostname}"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["leaderboard.api.authentication.HashedTokenAuthentication"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.MultiPartParser"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "leaderboard.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "avboard API",
    "DESCRIPTION": "Send `Authorization: Token …`, with a token from your account's page. Boards need none.",
    "VERSION": version("avboard"),
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "ENUM_NAME_OVERRIDES": {
        "AssetKind": ["test_set", "architecture"],
        "SubmissionKind": ["outputs", "bundle", "weights"],
        "RoundState": ["upcoming", "open", "closed"],
    },
    "COMPONENT_SPLIT_REQUEST": True,
}

LOGGING = logging_from_environment()
