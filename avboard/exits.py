import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from evaluator.messages import Refusal


@contextmanager
def refusals_exit() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        raise typer.Exit(1) from None
