"""What a command has done, and what to do next."""

import shlex

from rich.filesize import decimal

from avboard_client.server import Json
from avboard_client.terminal import printable, say, table, warn


def show_registration(registration: Json) -> None:
    challenge = registration["challenge"]
    if registration["state"] == "awaiting_approval":
        say(f"{registration['message']} To look again, run: avb join {challenge}")
    else:
        team = f", in the team {registration['team']}" if registration["team"] else ""
        say(f"You can take part in {challenge}{team}. To list its tracks, run: avb board {challenge}")


def show_downloaded(downloaded: Json) -> None:
    say(f"Wrote {downloaded['files']:,} files ({decimal(downloaded['size'])}) in {downloaded['folder']}.")
    if sample := downloaded["sample_submission"]:
        command = ["avb", "submit", downloaded["challenge"], downloaded["track"], sample, "--wait"]
        print("\nTo submit the sample submission, which counts against your quota:")
        say(f"  {shlex.join(command)}")
    else:
        say("There is no sample submission. To start a model for the server to run: avb init PROTOCOL")


def show_definition(definition: Json) -> None:
    say(f"Applied {definition['slug']}{', as a draft' if definition.get('draft') else ''}.")
    rows = [
        [track["slug"], track["protocol"], track["test_set_name"], track["test_set"][: len("sha256:") + 12]]
        for track in definition["tracks"]
    ]
    table([["Track", "Protocol", "Test set", ""], *rows], "<<<<")
    say(f"Rounds: {', '.join(round_['slug'] for round_ in definition['rounds'])}")


def show_started(started: Json) -> None:
    say(f"Wrote {', '.join(started['files'])} in {started['folder']}.")
    for purpose, command in started["next_steps"]:
        print(f"\n{purpose}:\n  {command}")


def show_packed(packed: Json) -> None:
    for key, label in (("in_runtime", "The runtime has"), ("packed", "Put in packages/")):
        if versions := packed[key]:
            say(f"{label}: {', '.join(f'{name} {version}' for name, version in versions.items())}")
    if not packed["packed"]:
        say("The bundle needs no packages of its own.")
    if packed["output"]:
        say(f"Wrote {packed['output']} ({decimal(packed['size'])}).")
    show_notices(packed)


def show_verdict(verdict: Json) -> None:
    show_notices(verdict)
    say("The check passed. Nothing was submitted.")


def show_notices(reply: Json) -> None:
    for notice in reply.get("notices", ()):
        warn(printable(f"Notice: {notice}"))
