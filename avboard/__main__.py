"""Starts the `avboard` program with the process set up for it."""

import atexit
import gc
import os
import sys


def main() -> None:
    # Work is spread over processes. BLAS's own threads would only cost their start, and then contend.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Typer loads pydantic, which would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Importing makes only objects that stay, and the collector would walk them over and over, and at exit.
    gc.disable()
    atexit.register(gc.freeze)
    from avboard.cli import app

    app(prog_name="avboard")


if __name__ == "__main__":
    main()
