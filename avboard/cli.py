"""The `avboard` program. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
from typing import Annotated

import typer
from typer import Option

from avboard import baseline_commands, dataset_commands, local_commands, operating_commands, setup_commands

app = typer.Typer(
    help="Evaluation and leaderboards for audio-visual speech.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(dataset_commands.app, name="dataset")
app.add_typer(baseline_commands.app, name="baseline")
app.add_typer(setup_commands.runtime_app, name="runtime")
app.add_typer(setup_commands.judges_app, name="judges")
app.add_typer(setup_commands.user_app, name="user")
app.add_typer(setup_commands.challenge_app, name="challenge")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("avboard", version("avboard"))
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    if not gc.isenabled():  # `__main__` paused it for the imports.
        gc.freeze()
        gc.enable()


for command in (local_commands.score, local_commands.compare, local_commands.table, local_commands.profile):
    app.command()(command)
for operating in operating_commands.COMMANDS:
    app.command()(operating)
