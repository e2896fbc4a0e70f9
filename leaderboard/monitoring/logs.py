"""The configuration of logging, as plain lines or as JSON."""

import logging
import re
from typing import Any

from leaderboard.environment import choice

REQUESTS = "leaderboard.requests"
OURS = ("avboard", "evaluator", "leaderboard", "workers")
LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR")
FORMATTERS = {
    "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
    "json": {
        "()": "pythonjsonlogger.json.JsonFormatter",
        "fmt": ["levelname", "name", "message", "process"],
        "rename_fields": {"levelname": "level", "name": "logger"},
        "timestamp": "time",
    },
}
# The links in letters, query strings and API tokens.
SECRETS = re.compile(r"(/password/reset/|/accounts/email/|\?|avb_)[^\s'\"]+")


def without_secrets(text: str) -> str:
    return SECRETS.sub(r"\1…", text)


def keep_secrets(record: logging.LogRecord) -> bool:
    """Django and gunicorn name the address of a request that failed, and Django attaches the request."""
    record.msg, record.args = without_secrets(record.getMessage()), None
    if record.exc_info:
        record.exc_text = without_secrets(logging.Formatter().formatException(record.exc_info))
        record.exc_info = None
    vars(record).pop("request", None)
    return True


def logging_from_environment() -> dict[str, Any]:
    form = choice("AVBOARD_LOG_FORMAT", tuple(FORMATTERS), "plain")
    level = choice("AVBOARD_LOG_LEVEL", LEVELS, "INFO" if form == "json" else "WARNING")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {form: FORMATTERS[form]},
        "handlers": {
            "stderr": {"class": "logging.StreamHandler", "formatter": form, "filters": [keep_secrets]}
        },
        # Below this, libraries tell of every message and signed request.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {
            **{name: {"level": level} for name in OURS},
            REQUESTS: {"level": "INFO" if form == "json" else level},
            "django": {"level": "ERROR"},
        },
    }
