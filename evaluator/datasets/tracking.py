from collections.abc import Iterable, Iterator
from typing import TypeVar

from evaluator.progress import Progress
from evaluator.protocols.base import Stage

Item = TypeVar("Item")

UNSHOWN = Progress()


def tracked(progress: Progress, items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    progress.start(Stage(label, label, ()), total)
    for item in items:
        yield item
        progress.advance(1)
