"""Reading boards."""

from typing import Annotated

from typer import Argument, Option

from avboard_client.commands.common import AsJson, Round, connect, failures_exit, pairs, show


def board(
    challenge: Annotated[str | None, Argument()] = None,
    track: Annotated[str | None, Argument()] = None,
    round: Round = None,
    version: Annotated[int | None, Option(min=1, help="Of a board that a re-score replaced.")] = None,
    split: Annotated[str | None, Option(help="public or private.")] = None,
    division: Annotated[str | None, Option(help="Entries ranked apart, such as trained-on-lrs2.")] = None,
    group: Annotated[list[str] | None, Option(metavar="FIELD=VALUE", help="Such as speaker=1688.")] = None,
    top: Annotated[int | None, Option(min=1, help="Show only this many rows.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a track's board, or without a track, list the tracks."""
    from avboard_client.display import show_board, show_challenges

    chosen = {"round": round, "version": version, "split": split, "division": division}
    filters = pairs("--group", group) | {key: str(value) for key, value in chosen.items() if value}
    with failures_exit(as_json):
        if challenge and track:
            found = connect().board(challenge, track, filters, top)
            show(found, show_board, as_json)
        else:
            challenges = connect().challenges(challenge)
            show(challenges, show_challenges, as_json)
