"""Prints for people. Names come from strangers, so they are never read as markup or escapes."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")


def say(text: str) -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(*printable_lines(text), sep="\n", file=sys.stderr)


def table(rows: Iterable[Sequence[str]], alignments: str) -> None:
    """Rich's tables would cut figures short in a narrow terminal."""
    cleaned = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cleaned, strict=True)]
    for row in cleaned:
        sizes = (width - cell_len(cell) + len(cell) for cell, width in zip(row, widths, strict=True))
        print("  ".join(map("{:{}{}}".format, row, alignments, sizes)).rstrip())


def printable(text: str) -> str:
    return "".join(
        character if character.isprintable() else " " for character in ESCAPE_SEQUENCE.sub("", text)
    )


def printable_lines(text: str) -> list[str]:
    """Of a line that a progress bar drew again and again, only the last drawing."""
    lines = ESCAPE_SEQUENCE.sub("", text).rstrip().split("\n") if text.strip() else []
    return [printable(line.rstrip("\r").rpartition("\r")[2].expandtabs()) for line in lines]


def time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f", {hours}:{minutes:02}:{seconds:02} left" if hours else f", {minutes}:{seconds:02} left"
