"""Progress on stderr: a bar in a terminal, and in a log a line now and then."""

import sys
import time
from collections import deque

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, Progress, TextColumn

from avboard_client.terminal import printable, time_left

LOG_EVERY_SECONDS = 10
SPEED_WINDOW_SECONDS = 30


class Meter:
    def __init__(self, label: str) -> None:
        console = Console(stderr=True)
        self.label = label
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            TextColumn("{task.fields[detail]}", markup=False),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self.task = self.bar.add_task(label, total=None, detail="")
        self.logged_at = time.monotonic()
        self.samples: deque[tuple[float, int]] = deque()

    def __enter__(self) -> "Meter":
        self.bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def show_bytes(self, done: int, total: int) -> None:
        detail = f"{decimal(done)} of {decimal(total)}{time_left(self._estimate(done, total))}"
        self._show(self.label, detail, done, total)

    def show_arrived(self, files: int, size: int) -> None:
        self._show(self.label, f"{decimal(size)} in {files:,} files")

    def show_count(self, done: int, total: int) -> None:
        self.show_work(self.label, done, total, self._estimate(done, total))

    def show_work(self, label: str, done: int, total: int, seconds_left: float | None) -> None:
        self._show(label, f"{done:,} of {total:,}{time_left(seconds_left)}", done, total)

    def show_state(self, label: str) -> None:
        self._show(label, "")

    def _show(self, label: str, detail: str, done: int | None = None, total: int | None = None) -> None:
        label = printable(label)
        self.bar.update(self.task, description=label, detail=detail, completed=done, total=total)
        if self.bar.disable and time.monotonic() - self.logged_at >= LOG_EVERY_SECONDS:
            self.logged_at = time.monotonic()
            print(f"{label}: {detail}" if detail else label, file=sys.stderr)

    def _estimate(self, done: int, total: int) -> float | None:
        now = time.monotonic()
        self.samples.append((now, done))
        while len(self.samples) > 2 and now - self.samples[0][0] > SPEED_WINDOW_SECONDS:
            self.samples.popleft()
        then, done_then = self.samples[0]
        return (total - done) * (now - then) / (done - done_then) if done > done_then else None
