import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from avboard.exits import refusals_exit
from evaluator.messages import printable


@contextmanager
def faults_exit() -> Iterator[None]:
    """Also for a package that is not installed, and a path that the system refuses."""
    try:
        with refusals_exit():
            yield
    except ModuleNotFoundError as error:
        print(f"This needs {error.name}. Install it with: pip install 'avboard[datasets]'", file=sys.stderr)
        raise typer.Exit(1) from None
    except OSError as error:
        if error.filename is None:
            raise
        print(f"Cannot use {printable(str(error.filename))}: {error.strerror}.", file=sys.stderr)
        raise typer.Exit(1) from None
