"""Shows on stderr how a command is getting on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from time import monotonic

from evaluator.plan import Plan
from evaluator.progress import Progress
from evaluator.protocols.base import Stage
from evaluator.results import Results

SECONDS_BETWEEN_DRAWINGS = 0.2


class RankingFirst(Progress):
    """Prints the ranking's metrics as soon as they are known, if others are still to come."""

    def finish(self, stage: Stage, so_far: Results, plan: Plan) -> None:
        if plan.ranks_by(stage) and stage != plan.stages(so_far.protocol)[-1]:
            scores = so_far.overall().scores
            for metric in plan.describe(so_far.protocol, [key for key in plan.ranking if key in stage.keys]):
                self.say(f"{metric.label} {metric.format(scores[metric.key])}, with more to come")

    def say(self, text: str) -> None:
        print(text, file=sys.stderr)

    def close(self) -> None:
        pass


class Bars(RankingFirst):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
        # Refreshed by hand, since a thread that holds stderr's lock must not be forked.
        self.bars = progress.Progress(
            "{task.description}",
            *columns,
            "left",
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
        )
        self.drawn_at = 0.0

    def start(self, stage: Stage, total: int) -> None:
        self.bar = self.bars.add_task(stage.label, total=total)
        self.bars.start()

    def advance(self, utterances: int) -> None:
        self.bars.advance(self.bar, utterances)
        if monotonic() - self.drawn_at > SECONDS_BETWEEN_DRAWINGS:
            self.bars.refresh()
            self.drawn_at = monotonic()

    def say(self, text: str) -> None:
        self.bars.console.print(text, markup=False, highlight=False)

    def close(self) -> None:
        self.bars.stop()


@contextmanager
def showing_progress() -> Iterator[RankingFirst]:
    with closing(Bars() if sys.stderr.isatty() else RankingFirst()) as progress:
        yield progress


@contextmanager
def counting(label: str) -> Iterator[Callable[[int, int], object]]:
    from rich import progress
    from rich.console import Console

    columns = "{task.description}", progress.BarColumn(), progress.MofNCompleteColumn()
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:
        bar = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(bar, completed=done, total=total)
