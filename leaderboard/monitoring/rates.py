"""The rate limits and their defaults. The settings read this, so it needs no Django."""

import re
from typing import NamedTuple

from leaderboard.environment import bad_setting, text

# Those by address leave room for a class of 200 behind one.
DEFAULTS = {
    "login": "240/m",
    "password": "10/10m",
    "account": "100/h",
    "signup": "300/h",
    "mail": "20/h",
    "token": "30/h",
    "upload": "300/10m",
    "check": "120/10m",
}
MINUTES = {"m": 1, "h": 60, "d": 24 * 60}
SPELLING = re.compile(r"([1-9]\d{0,8})/([1-9]\d{0,3})?([mhd])")


class Rate(NamedTuple):
    times: int
    minutes: int


def rates_from_environment() -> dict[str, Rate]:
    """Without those that are off."""
    rates = {}
    for action, default in DEFAULTS.items():
        variable = f"AVBOARD_RATE_{action.upper()}"
        value = text(variable) or default
        if parts := SPELLING.fullmatch(value):
            rates[action] = Rate(int(parts[1]), int(parts[2] or 1) * MINUTES[parts[3]])
        elif value != "off":
            raise bad_setting(variable, "off, or a rate such as 30/m or 100/12h")
    return rates
