"""Reading boards."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from avboard_client.commands.common import AsJson, Round, connect, failures_exit, pairs, show
from avboard_client.errors import file_errors

Version = Annotated[int | None, Option(min=1, help="Of a board that a re-score replaced.")]
Split = Annotated[str | None, Option(help="public or private.")]
Division = Annotated[str | None, Option(help="Entries ranked apart, such as trained-on-lrs2.")]
Filters = Annotated[
    list[str] | None,
    Option("--group", "--filter", metavar="NAME=VALUE", help="Such as speaker=1688 or entry_kind=run."),
]
Sort = Annotated[str | None, Option(help="A metric's key, name or submitted. With - in front, falling.")]
SUFFIXES = (".csv", ".json", ".tex")


def board(
    challenge: Annotated[str | None, Argument()] = None,
    track: Annotated[str | None, Argument()] = None,
    round: Round = None,
    version: Version = None,
    split: Split = None,
    division: Division = None,
    filters: Filters = None,
    sort: Sort = None,
    top: Annotated[int | None, Option(min=1, help="Show only this many rows.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a track's board, or without a track, list the tracks."""
    from avboard_client.display.boards import show_board, show_challenges

    query = _query(filters, round=round, version=version, split=split, division=division, sort=sort)
    with failures_exit(as_json):
        if challenge and track:
            found = connect().board(challenge, track, query, top)
            show(found, show_board, as_json)
        else:
            challenges = connect().challenges(challenge)
            show(challenges, show_challenges, as_json)


def compare(
    a: Annotated[int, Argument(min=1, help="An entry's id, from a board or from `avb status`.")],
    b: Annotated[int, Argument(min=1)],
    metric: Annotated[str | None, Option(help="By default, the one that ranks.")] = None,
    version: Version = None,
    split: Split = None,
    group: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Such as speaker=1688.")] = None,
    as_json: AsJson = False,
) -> None:
    """Test whether one entry's lead over another is real."""
    from avboard_client.display.boards import show_comparison

    query = _query(group, a=a, b=b, metric=metric, version=version, split=split)
    with failures_exit(as_json):
        show(connect().compare(query), show_comparison, as_json)


def export(
    challenge: str,
    track: str,
    file: Annotated[Path, Argument(help="Ends in .csv, .json or .tex.")],
    entries: Annotated[
        str | None, Option(metavar="ID,ID", help="By default, every row of the board.")
    ] = None,
    columns: Annotated[str | None, Option(metavar="A,B", help="By default, the board's.")] = None,
    round: Round = None,
    version: Version = None,
    split: Split = None,
    division: Division = None,
    filters: Filters = None,
    sort: Sort = None,
) -> None:
    """Save rows of a board, and your own other entries, as a table."""
    if (suffix := file.suffix.lower()) not in SUFFIXES:
        raise BadParameter(f"end it in one of: {', '.join(SUFFIXES)}", param_hint="FILE")
    view = _query(filters, round=round, version=version, split=split, division=division, sort=sort)
    query = view | _query(None, entry=entries, column=columns)
    with failures_exit(False), file_errors("write"):
        file.write_bytes(connect().export(challenge, track, suffix, query))
    print(f"Wrote {file}.")


def _query(filters: list[str] | None, **chosen: object) -> dict[str, str]:
    return pairs("--group", filters) | {key: str(value) for key, value in chosen.items() if value}
