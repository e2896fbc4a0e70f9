"""The `avb` program."""

import sys
from typing import Annotated

import typer

from avboard_client.commands import boards, bundling, organizing, submissions, taking_part

app = typer.Typer(
    help="Submit to an avboard server and read its boards.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("avb", version("avboard-client"))
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]


for command in (
    taking_part.login,
    taking_part.join,
    taking_part.download,
    bundling.init,
    bundling.pack,
    submissions.check,
    submissions.submit,
    submissions.status,
    submissions.edit,
    submissions.cancel,
    submissions.withdraw,
    boards.board,
    boards.compare,
    boards.export,
    organizing.apply,
):
    app.command()(command)
