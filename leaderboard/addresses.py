"""Checks the addresses of the database, Redis and the bucket, before the libraries that read them."""

import os
import re

from evaluator.messages import Refusal

_USER, _HOST = r"([^/?#]*@)?", r"(\[[^/]+\]|[^/?#:@,]*)(:\d+)?"
# What each library can read, and an example.
ADDRESSES = {
    "DATABASE_URL": (
        rf"postgres(ql)?://{_USER}{_HOST}(,{_HOST})*/[^?#@]+(\?.*)?",
        "postgres://USER:PASSWORD@HOST:5432/DATABASE",
    ),
    "REDIS_URL": (rf"rediss?://{_USER}{_HOST}(/\d*)?([?&]ssl_[^&]+)*", "redis://:PASSWORD@HOST:6379/0"),
    "AWS_ENDPOINT_URL": (rf"https?://{_HOST}(/.*)?", "https://HOST"),
}


def check_addresses() -> None:
    """The libraries' own errors would show a password."""
    for variable, (form, example) in ADDRESSES.items():
        if (address := os.environ.get(variable)) and not re.fullmatch(form, address):
            template = "%(name)s must look like %(example)s, with any / ? or # in a password percent-encoded."
            raise Refusal("bad_setting", template, name=variable, example=example)
