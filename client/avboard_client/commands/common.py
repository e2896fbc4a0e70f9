"""What the commands share."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from avboard_client.credentials import Credentials, load_credentials
from avboard_client.errors import Failure

if TYPE_CHECKING:
    from avboard_client.server import Server

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Round = Annotated[str | None, Option(help="By default, the latest that has opened.")]


@contextmanager
def failures_exit(as_json: bool) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        from avboard_client.terminal import warn

        warn(str(failure))
        if as_json:
            print(json.dumps({"code": failure.code, "detail": str(failure)}))
        raise typer.Exit(1) from None


def connect(credentials: Credentials | None = None) -> "Server":
    from avboard_client.server import Server

    return Server(credentials or load_credentials())


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    if any("=" not in pair for pair in given or ()):
        raise typer.BadParameter("write it as key=value", param_hint=option)
    return dict(pair.split("=", 1) for pair in given or ())


def show(reply: Any, as_text: Callable[[Any], None], as_json: bool) -> None:
    if as_json:
        print(json.dumps(reply))
    else:
        as_text(reply)


def require_consent(question: str, flag: str) -> None:
    sys.stdout.flush()
    if not is_interactive():
        raise Failure("not_confirmed", f"{question} If so, run the command again with {flag}.")
    if not typer.confirm(question, err=True):
        raise Failure("not_confirmed", "Nothing was changed.")


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
