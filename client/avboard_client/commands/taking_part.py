"""What comes before a first submission."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from avboard_client.commands.common import AsJson, Round, connect, failures_exit, require_consent, show
from avboard_client.credentials import Credentials, normalise_url, save_credentials
from avboard_client.errors import Failure, file_errors


def login(
    url: Annotated[str, Argument(help="The server's address, or that of one of its pages.")],
    token: Annotated[str | None, Option(envvar="AVB_TOKEN", help="Asked for if it is left out.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a token, and save it for the other commands."""
    url = normalise_url(url)
    token = token or typer.prompt(f"Token from {url}/accounts/tokens/", hide_input=True, err=True)
    credentials = Credentials(url, str(token).strip())
    with failures_exit(as_json), file_errors("write"):
        account = connect(credentials).account()
        path = save_credentials(credentials)
    said = f"Logged in to {url} as {account['username']}. The token is saved in {path}."
    print(json.dumps({"url": url, **account}) if as_json else said)


def join(
    challenge: str,
    accept_terms: Annotated[bool, Option("--accept-terms", help="Accept without being asked.")] = False,
    note: Annotated[str, Option(help="For the organizers, such as your affiliation.")] = "",
    as_json: AsJson = False,
) -> None:
    """Read a challenge's terms, accept them, and ask to take part."""
    from avboard_client.display.receipts import show_registration
    from avboard_client.terminal import printable_lines

    with failures_exit(as_json):
        registration = (server := connect()).registration(challenge)
        is_new = registration["state"] == "not_registered"
        if terms := printable_lines(registration["terms"]):
            print(*terms, "", sep="\n", file=sys.stderr if as_json else sys.stdout)
        if is_new and registration["terms_sha256"] and not accept_terms:
            require_consent("Do you accept these terms?", "--accept-terms")
        if is_new or note:
            registration = server.register(challenge, registration["terms_sha256"], note)
        if registration["state"] not in ("admitted", "awaiting_approval"):
            raise Failure(registration["state"], registration["message"])
    show({"challenge": challenge, **registration}, show_registration, as_json)


def download(
    challenge: str,
    track: str,
    folder: Annotated[Path | None, Argument(help="A new or empty one. By default, CHALLENGE-TRACK.")] = None,
    round: Round = None,
    no_media: Annotated[bool, Option("--no-media", help="Only the ids and the sample submission.")] = False,
    as_json: AsJson = False,
) -> None:
    """Download a track's inputs, with a sample submission."""
    from avboard_client.display.receipts import show_downloaded
    from avboard_client.downloading import download_into

    folder = folder or Path("-".join(filter(None, (challenge, track, round))))
    with failures_exit(as_json), file_errors("write"):
        server = connect()
        downloaded = download_into(folder, server.inputs(server.track(challenge, track), round, not no_media))
    show({"challenge": challenge, "track": track, **downloaded._asdict()}, show_downloaded, as_json)
