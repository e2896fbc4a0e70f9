"""Running a challenge."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from avboard_client.commands.common import AsJson, connect, failures_exit, show
from avboard_client.errors import file_errors


def apply(
    file: Annotated[Path, Argument(help="The challenge's TOML file.")],
    rescore: Annotated[
        bool, Option("--rescore", help="Score entries again where references or judges change.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """For organizers: create or update a challenge. It uploads what the file names."""
    from avboard_client.applying import apply_file
    from avboard_client.display.receipts import show_definition

    with failures_exit(as_json), file_errors("use"):
        definition = apply_file(connect(), file, rescore)
    show(definition, show_definition, as_json)
