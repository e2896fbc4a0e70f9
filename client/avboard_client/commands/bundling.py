"""Making a bundle."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from avboard_client.commands.common import AsJson, connect, failures_exit, show
from avboard_client.errors import file_errors


def init(
    protocol: Annotated[str, Argument(help="lrs2-id, cdsd-tta, realssa-sim or realssa-real.")],
    folder: Annotated[Path, Argument(help="Where to write the bundle.")] = Path("bundle"),
    example: Annotated[
        str, Option(help="plain; wav2vec2 or whisper for transcripts; onnx or pt2 for extraction.")
    ] = "plain",
    as_json: AsJson = False,
) -> None:
    """Write a working bundle: a model for the server to run."""
    from avboard_client.display.receipts import show_started
    from avboard_client.starting import EXAMPLES, start_bundle

    if protocol not in EXAMPLES:
        raise typer.BadParameter(f"choose from {', '.join(EXAMPLES)}", param_hint="PROTOCOL")
    if example not in EXAMPLES[protocol]:
        raise typer.BadParameter(f"{protocol} has {', '.join(EXAMPLES[protocol])}", param_hint="--example")
    with failures_exit(as_json), file_errors("write"):
        started = start_bundle(protocol, example, folder)
    show({"folder": str(folder), **started._asdict()}, show_started, as_json)


def pack(
    folder: Annotated[Path, Argument(help="The bundle.")],
    challenge: Annotated[str | None, Option(help="Needed where tracks' runtimes differ.")] = None,
    track: Annotated[str | None, Option(help="The track whose runtime will run it.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Also write the bundle as a tar.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add to a bundle the packages that the server lacks.

    They are those of its requirements.txt, and go into packages/.
    """
    from avboard_client.bundles import require_root
    from avboard_client.display.receipts import show_packed
    from avboard_client.packing import write_bundle
    from avboard_client.vendoring.filling import fill_packages
    from avboard_client.vendoring.runtime import runtime_for

    with failures_exit(as_json), file_errors("use"):
        root = require_root(folder)
        filled = fill_packages(root, lambda: runtime_for(root, connect(), challenge, track))
        size = write_bundle(root, output) if output else None
    show(filled._asdict() | {"output": output and str(output), "size": size}, show_packed, as_json)
