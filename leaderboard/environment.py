"""Reads the settings' variables. An empty one counts as unset, since that is how Compose passes it."""

import os
import re
from urllib.parse import urlsplit

from evaluator.messages import Refusal, quote


def text(variable: str) -> str:
    """django-environ takes a value that begins with $, as a secret may, for another variable's name."""
    return os.environ.get(variable, "")


def whole_number(variable: str, default: int, least: int = 0) -> int:
    value = text(variable) or str(default)
    if not re.fullmatch(r"\d{1,12}", value) or int(value) < least:
        raise bad_setting(variable, f"a whole number from {least} up")
    return int(value)


def duration(variable: str, default: float) -> float:
    value = text(variable) or str(default)
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", value) or not float(value):
        raise bad_setting(variable, "a number above 0")
    return float(value)


def choice(variable: str, choices: tuple[str, ...], default: str) -> str:
    for option in choices:
        if option.lower() == (text(variable) or default).lower():
            return option
    raise bad_setting(variable, f"one of {', '.join(choices)}")


def origin(variable: str) -> str:
    """As a browser spells it in `Origin`. The site cannot be served under a path."""
    if not (address := text(variable).lower().rstrip("/")):
        return ""
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?", address, re.ASCII):
        raise bad_setting(variable, "an address with no path, such as https://board.example.org")
    return address.removesuffix(":443" if urlsplit(address).scheme == "https" else ":80")


def bad_setting(variable: str, wanted: str) -> Refusal:
    template = "%(variable)s must be %(wanted)s, not %(value)s."
    return Refusal("bad_setting", template, variable=variable, wanted=wanted, value=quote(text(variable)))
