"""The commands that set an installation up: its accounts, challenges, judges and runtimes."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from avboard.exits import refusals_exit
from avboard.operating_commands import prepare

user_app = typer.Typer(help="Manage accounts.", no_args_is_help=True)
challenge_app = typer.Typer(help="Manage challenges.", no_args_is_help=True)
judges_app = typer.Typer(help="Manage the models that judge audio.", no_args_is_help=True)
runtime_app = typer.Typer(help="Manage the environments that bundles run in.", no_args_is_help=True)


@user_app.command("add")
@refusals_exit()
def add_user(
    name: str,
    organizer: Annotated[bool, Option("--organizer", help="Let this user run challenges.")] = False,
) -> None:
    """Create a user. Prints a password, and on the last line an API token."""
    prepare()
    from avboard.announcements import print_credentials
    from leaderboard.accounts import users

    print_credentials(users.add_user(name, organizer))


@user_app.command("reset")
@refusals_exit()
def reset_user(name: str) -> None:
    """Replace a user's password and tokens. The last line printed is the new token."""
    prepare()
    from avboard.announcements import print_credentials
    from leaderboard.accounts import users

    print_credentials(users.renew_credentials(users.find_user(name)))


@user_app.command("promote")
@refusals_exit()
def promote_user(name: str) -> None:
    """Let an existing user run challenges."""
    prepare()
    from leaderboard.accounts import users

    users.promote(users.find_user(name))
    print(f"{name} can now create challenges, and be listed under `organizers` in one.")


@challenge_app.command("apply")
@refusals_exit()
def apply_challenge(
    file: Annotated[Path, Argument(help="The challenge's TOML file.")],
    rescore: Annotated[
        bool, Option("--rescore", help="Score entries again where references changed.")
    ] = False,
) -> None:
    """Create or update a challenge."""
    prepare()
    from avboard.announcements import print_challenge
    from leaderboard.challenges.apply import apply_file

    print_challenge(apply_file(file, rescore))


@judges_app.command("fetch")
@refusals_exit()
def fetch_judges(
    asr: Annotated[str | None, Option(help="A Whisper model, by name or folder.")] = None,
    speaker: Annotated[
        str | None, Option(help="resemblyzer, or an x-vector model by name or folder.")
    ] = None,
) -> None:
    """Download judges, so that scoring needs no network. With no option, the default ones."""
    from evaluator.judges import DEFAULT_JUDGES, fetch_judge, judge_identity

    named = {kind: name for kind, name in (("asr", asr), ("speaker", speaker)) if name}
    for kind, name in (named or {kind: name for kind, name in DEFAULT_JUDGES.items() if name}).items():
        fetch_judge(kind, name)
        print(f"{kind}: {judge_identity(kind, name)}")


@runtime_app.command("add")
@refusals_exit()
def add_runtime(
    name: str,
    packages: Annotated[list[str] | None, Argument(help="As pip takes them, such as torch==1.13.1.")] = None,
    python: Annotated[
        str, Option(help="A version on the PATH, such as 3.8, or a path.", show_default=False)
    ] = sys.executable,
    requirements: Annotated[Path | None, Option("--requirements", "-r", help="A requirements file.")] = None,
) -> None:
    """Build an environment that tracks can offer. Run it on every machine that has a gpu worker."""
    from evaluator.checkpoints import runtimes

    built = runtimes.add_runtime(name, python, requirements, packages or []).describe()
    print(f"Added {name}: Python {built['python']}, {len(built['packages'])} packages.")
    print(f'A track offers it with: runtimes = ["default", "{name}"]')


@runtime_app.command("list")
def list_runtimes() -> None:
    """Show each runtime's Python and packages."""
    from evaluator.checkpoints import runtimes

    for name in runtimes.runtime_names():
        found = runtimes.find_runtime(name).describe()
        print(f"{name}: Python {found['python']};", *(f"{k}=={v}" for k, v in found["packages"].items()))
