"""The commands and their options. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from avboard_client.credentials import Credentials, load_credentials, normalise_url, save_credentials
from avboard_client.errors import Failure, file_errors

if TYPE_CHECKING:
    from avboard_client.server import Server

app = typer.Typer(
    help="Submit to an avboard server and read its boards.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Wait = Annotated[bool, Option("--wait", help="Wait until it is scored and ranked.")]
WaitAll = Annotated[bool, Option("--wait-all", help="Wait for the slower metrics too.")]
Submitted = Annotated[
    Path, Argument(help="A transcript file, or a folder or archive of transcripts or audio.")
]
Declare = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Such as steps=3.")]
RECENT_SUBMISSIONS = 20


@contextmanager
def _failures_exit(as_json: bool) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        print(failure, file=sys.stderr)
        if as_json:
            print(json.dumps({"code": failure.code, "detail": str(failure)}))
        raise typer.Exit(1) from None


def _connect(credentials: Credentials | None = None) -> "Server":
    from avboard_client.server import Server

    return Server(credentials or load_credentials())


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    if any("=" not in pair for pair in given or ()):
        raise typer.BadParameter("write it as key=value", param_hint=option)
    return dict(pair.split("=", 1) for pair in given or ())


def _show(reply: Any, as_text: Callable[[Any], None], as_json: bool) -> None:
    if as_json:
        print(json.dumps(reply))
    else:
        as_text(reply)


def _report(submission: dict[str, Any], as_json: bool, whole_log: bool = False) -> None:
    from avboard_client.display import WITHOUT_SCORE, printable_lines, show_submission

    _show(submission, partial(show_submission, whole_log=whole_log), as_json)
    if submission["status"] in WITHOUT_SCORE:
        sys.stdout.flush()
        print(*printable_lines(submission["message"]), sep="\n", file=sys.stderr)
        raise typer.Exit(1)


@app.callback()
def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]


@app.command()
def login(
    url: Annotated[str, Argument(help="The server's address.")],
    token: Annotated[str | None, Option(envvar="AVB_TOKEN", help="Asked for if it is left out.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check a token, and save it for the other commands."""
    url = normalise_url(url)
    token = token or typer.prompt(f"Token from {url}/accounts/tokens/", hide_input=True, err=True)
    credentials = Credentials(url, str(token).strip())
    with _failures_exit(as_json):
        account = _connect(credentials).account()
        path = save_credentials(credentials)
    said = f"Logged in to {url} as {account['username']}. The token is saved in {path}."
    print(json.dumps({"url": url, **account}) if as_json else said)


@app.command()
def init(
    protocol: Annotated[str, Argument(help="lrs2-id, cdsd-tta, realssa-sim or realssa-real.")],
    folder: Annotated[Path, Argument(help="Where to write the bundle.")] = Path("bundle"),
    example: Annotated[
        str, Option(help="plain; wav2vec2 or whisper for transcripts; onnx or pt2 for extraction.")
    ] = "plain",
    as_json: AsJson = False,
) -> None:
    """Write a working bundle: a model for the server to run."""
    from avboard_client.display import show_started
    from avboard_client.starting import EXAMPLES, start_bundle

    if protocol not in EXAMPLES:
        raise typer.BadParameter(f"choose from {', '.join(EXAMPLES)}", param_hint="PROTOCOL")
    if example not in EXAMPLES[protocol]:
        raise typer.BadParameter(f"{protocol} has {', '.join(EXAMPLES[protocol])}", param_hint="--example")
    with _failures_exit(as_json), file_errors("write"):
        started = start_bundle(protocol, example, folder)
    _show({"folder": str(folder), **started._asdict()}, show_started, as_json)


@app.command()
def pack(
    folder: Annotated[Path, Argument(help="The bundle.")],
    challenge: Annotated[str | None, Option(help="Needed if several tracks take bundles.")] = None,
    track: Annotated[str | None, Option(help="The track whose runtime will run it.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Also write the bundle as a tar.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put into a bundle the packages of its requirements.txt that the server lacks."""
    from avboard_client.bundles import require_root
    from avboard_client.display import show_packed
    from avboard_client.packing import write_bundle
    from avboard_client.vendoring.filling import fill_packages
    from avboard_client.vendoring.runtime import runtime_for

    with _failures_exit(as_json), file_errors("use"):
        root = require_root(folder)
        filled = fill_packages(root, lambda: runtime_for(root, _connect(), challenge, track))
        size = write_bundle(root, output) if output else None
    _show(filled._asdict() | {"output": output and str(output), "size": size}, show_packed, as_json)


@app.command()
def check(
    challenge: str, track: str, path: Submitted, declare: Declare = None, as_json: AsJson = False
) -> None:
    """Check a submission without making it. Of audio, only names, rates and lengths travel."""
    from avboard_client import uploading
    from avboard_client.display import show_verdict

    declared = _pairs("--declare", declare)
    with _failures_exit(as_json):
        server = _connect()
        _show(uploading.check(server, server.track(challenge, track), path, declared), show_verdict, as_json)


@app.command()
def submit(
    challenge: Annotated[str | None, Argument()] = None,
    track: Annotated[str | None, Argument()] = None,
    path: Annotated[
        Path | None, Argument(help="Transcripts, audio, a bundle (with model.py) or a file of weights.")
    ] = None,
    name: Annotated[str, Option(help="The system's name on the board. By default, the file's.")] = "",
    declare: Declare = None,
    trial: Annotated[bool, Option("--trial", help="Run a model on the sample split, for no quota.")] = False,
    architecture: Annotated[str, Option(metavar="NAME", help="The track's code for a file of weights.")] = "",
    from_trial: Annotated[
        int | None, Option(min=1, metavar="ID", help="Submit a trial that passed, with no new upload.")
    ] = None,
    wait: Wait = False,
    wait_all: WaitAll = False,
    as_json: AsJson = False,
) -> None:
    """Check and upload a submission. Run it again to resume an upload of audio or of a model."""
    from avboard_client.uploading import upload
    from avboard_client.waiting import wait_for

    declared = _pairs("--declare", declare)
    if from_trial and (challenge or name or declared or trial or architecture):
        advice = "it keeps the trial's track, file, name and declarations, so leave those out"
        raise typer.BadParameter(advice, param_hint="--from-trial")
    with _failures_exit(as_json):
        if from_trial:
            submission = (server := _connect()).submit_trial(from_trial)
        elif challenge and track and path:
            found = (server := _connect()).track(challenge, track)
            submission = upload(server, found, path, name, declared, trial, architecture)
        else:
            raise typer.BadParameter("give CHALLENGE, TRACK and PATH, or --from-trial ID")
        _report(wait_for(server, submission["id"], wait_all) if wait or wait_all else submission, as_json)


@app.command()
def status(
    id: Annotated[int | None, Argument(min=1, help="Leave it out to list your latest.")] = None,
    log: Annotated[bool, Option("--log", help="Print a model's whole log.")] = False,
    wait: Wait = False,
    wait_all: WaitAll = False,
    as_json: AsJson = False,
) -> None:
    """Show a submission's status and scores."""
    from avboard_client.display import show_submissions

    if id is None and (wait or wait_all):
        raise typer.BadParameter("give the id of the submission to wait for", param_hint="--wait")
    if id is None and log:
        raise typer.BadParameter("give the id of the submission", param_hint="--log")
    with _failures_exit(as_json):
        server = _connect()
        if id is None:
            listing = server.submissions(RECENT_SUBMISSIONS)
            _show(listing, show_submissions, as_json)
        elif wait or wait_all:
            from avboard_client.waiting import wait_for

            _report(wait_for(server, id, wait_all), as_json, log)
        else:
            _report(server.submission(id), as_json, log)


@app.command()
def board(
    challenge: Annotated[str | None, Argument()] = None,
    track: Annotated[str | None, Argument()] = None,
    round: Annotated[str | None, Option(help="By default, the latest that has opened.")] = None,
    split: Annotated[str | None, Option(help="public or private.")] = None,
    division: Annotated[str | None, Option(help="Entries ranked apart, such as trained-on-lrs2.")] = None,
    group: Annotated[list[str] | None, Option(metavar="FIELD=VALUE", help="Such as speaker=1688.")] = None,
    top: Annotated[int | None, Option(min=1, help="Show only this many rows.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a track's board, or without a track, list the tracks."""
    from avboard_client.display import show_board, show_challenges

    chosen = {"round": round, "split": split, "division": division}
    filters = _pairs("--group", group) | {key: value for key, value in chosen.items() if value}
    with _failures_exit(as_json):
        if challenge and track:
            found = _connect().board(challenge, track, filters, top)
            _show(found, show_board, as_json)
        else:
            challenges = _connect().challenges(challenge)
            _show(challenges, show_challenges, as_json)
