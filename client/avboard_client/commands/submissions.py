"""Making, following and changing submissions."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from avboard_client.commands.common import AsJson, connect, failures_exit, pairs, require_consent, show
from avboard_client.entries import Description, Entry, TrainingCondition, Visibility

Id = Annotated[int, Argument(min=1, help="As `avb status` lists it.")]
Wait = Annotated[bool, Option("--wait", help="Wait until it is scored and ranked.")]
WaitAll = Annotated[bool, Option("--wait-all", help="Wait for the slower metrics too.")]
Submitted = Annotated[
    Path, Argument(help="A transcript file, or a folder or archive of transcripts or audio.")
]
Declare = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Such as steps=3.")]
Name = Annotated[str | None, Option(help="The system's name on the board. By default, the file's.")]
Text = Annotated[str | None, Option(help="What the system is, and how it was made.")]
Links = Annotated[list[str] | None, Option(metavar="URL", help="To a paper or code. Repeat it for more.")]
TrainingData = Annotated[str | None, Option(help="What the system was trained on.")]
Condition = Annotated[TrainingCondition | None, Option(help="constrained: only the challenge's data.")]
Shown = Annotated[
    Visibility | None, Option(help="anonymous: without your team's name. private: not on the board.")
]
RECENT_SUBMISSIONS = 20


def check(
    challenge: str, track: str, path: Submitted, declare: Declare = None, as_json: AsJson = False
) -> None:
    """Check a submission without making it. Of audio, only names, rates and lengths travel."""
    from avboard_client import uploading
    from avboard_client.display.receipts import show_verdict

    declared = pairs("--declare", declare)
    with failures_exit(as_json):
        server = connect()
        show(uploading.check(server, server.track(challenge, track), path, declared), show_verdict, as_json)


def submit(
    challenge: Annotated[str | None, Argument()] = None,
    track: Annotated[str | None, Argument()] = None,
    path: Annotated[
        Path | None, Argument(help="Transcripts, audio, a bundle (with model.py) or a file of weights.")
    ] = None,
    name: Name = None,
    description: Text = None,
    link: Links = None,
    training_data: TrainingData = None,
    training_condition: Condition = None,
    visibility: Shown = None,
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

    described = Description(name, description, link, training_data, training_condition, visibility)
    entry = Entry(described, pairs("--declare", declare), trial, architecture)
    if from_trial and (challenge or entry != Entry()):
        advice = "it keeps the trial's track, file, description and declarations, so leave those out"
        raise typer.BadParameter(advice, param_hint="--from-trial")
    with failures_exit(as_json):
        if from_trial:
            submission = (server := connect()).submit_trial(from_trial)
        elif challenge and track and path:
            found = (server := connect()).track(challenge, track)
            submission = upload(server, found, path, entry)
        else:
            raise typer.BadParameter("give CHALLENGE, TRACK and PATH, or --from-trial ID")
        _report(wait_for(server, submission["id"], wait_all) if wait or wait_all else submission, as_json)


def status(
    id: Annotated[int | None, Argument(min=1, help="Leave it out to list your latest.")] = None,
    log: Annotated[bool, Option("--log", help="Print a model's whole log.")] = False,
    wait: Wait = False,
    wait_all: WaitAll = False,
    as_json: AsJson = False,
) -> None:
    """Show a submission's status and scores."""
    from avboard_client.display.submissions import show_submissions

    if id is None and (wait or wait_all):
        raise typer.BadParameter("give the id of the submission to wait for", param_hint="--wait")
    if id is None and log:
        raise typer.BadParameter("give the id of the submission", param_hint="--log")
    with failures_exit(as_json):
        server = connect()
        if id is None:
            listing = server.submissions(RECENT_SUBMISSIONS)
            show(listing, show_submissions, as_json)
        elif wait or wait_all:
            from avboard_client.waiting import wait_for

            _report(wait_for(server, id, wait_all), as_json, log)
        else:
            _report(server.submission(id), as_json, log)


def edit(
    id: Id,
    name: Name = None,
    description: Text = None,
    link: Links = None,
    training_data: TrainingData = None,
    training_condition: Condition = None,
    visibility: Shown = None,
    final: Annotated[bool | None, Option("--final/--no-final", help="Choose it as a final entry.")] = None,
    as_json: AsJson = False,
) -> None:
    """Change what is said of a submission, or choose it as final. An empty text or link clears it."""
    from avboard_client.display.submissions import show_described

    changes = Description(name, description, link, training_data, training_condition, visibility).given()
    changes |= {} if final is None else {"final": final}
    if not changes:
        raise typer.BadParameter("give something to change, such as --name or --final")
    with failures_exit(as_json):
        show(connect().edit(id, changes), show_described, as_json)


def cancel(id: Id, as_json: AsJson = False) -> None:
    """Cancel a submission that has no score yet."""
    from avboard_client.display.submissions import show_ending

    with failures_exit(as_json):
        show(connect().cancel(id), show_ending, as_json)


def withdraw(
    id: Id, yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False, as_json: AsJson = False
) -> None:
    """Take a scored submission off the boards for good. Its quota stays spent."""
    from avboard_client.display.submissions import show_ending
    from avboard_client.terminal import printable

    with failures_exit(as_json):
        server = connect()
        if not yes:
            name = printable(server.submission(id)["name"])
            require_consent(f'Take submission {id}, "{name}", off the boards for good?', "--yes")
        show(server.withdraw(id), show_ending, as_json)


def _report(submission: dict[str, Any], as_json: bool, whole_log: bool = False) -> None:
    from avboard_client.display.submissions import WITHOUT_SCORE, show_submission
    from avboard_client.terminal import warn

    show(submission, partial(show_submission, whole_log=whole_log), as_json)
    if submission["status"] in WITHOUT_SCORE:
        sys.stdout.flush()
        warn(submission["message"])
        raise typer.Exit(1)
