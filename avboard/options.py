"""The options that several commands share, and how their values are read."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evaluator.messages import Refusal

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
TestSetFolder = Annotated[Path, Argument(help="A folder with manifest.jsonl.")]
Jobs = Annotated[int | None, Option(min=1, max=1024, help="Cores to use. By default, all.")]


def pairs(option: str, given: list[str] | None) -> dict[str, str]:
    if any("=" not in pair for pair in given or ()):
        raise typer.BadParameter("write it as key=value", param_hint=option)
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in given or ())}


def words(given: str | None) -> list[str] | None:
    return given.replace(",", " ").split() if given else None


def known_protocol(name: str) -> str:
    from evaluator.protocols import get_protocol

    try:
        return get_protocol(name).name
    except Refusal as refusal:
        raise typer.BadParameter(str(refusal)) from None
