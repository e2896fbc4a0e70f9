"""Timing, and the rows that report it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.support.installation import PROGRAMS, run_program

TIMES = 10
# Work that grows in step with its size would meet 10 only half the time.
MOST_GROWTH = 12
# A child's peak starts from its parent's, so a small process in between does the measuring.
PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
)


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    target: str = ""
    is_met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "NO", None: ""}[self.is_met]
        return f"| {self.work} | {self.measured} | {self.target} | {verdict} |"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(*works: Callable[[], object], runs: int = 5) -> list[float]:
    """The works take turns, so that a busy moment hits them alike."""
    rounds = [[seconds(work) for work in works] for _ in range(runs)]
    return list(map(median, zip(*rounds, strict=True)))


def peak_megabytes(*arguments: str | Path) -> int:
    """Of the largest process that an `avboard` command starts."""
    return int(run_program("python", "-c", PEAK_MEMORY, PROGRAMS / "avboard", *arguments).stdout)


def peak_of(pid: int) -> int:
    """In megabytes. Unlike `getrusage`, it leaves out the parent's peak."""
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def show(duration: float) -> str:
    return f"{duration:.2f} s" if duration >= 0.1 else f"{1000 * duration:.1f} ms"


def ratio(work: str, ours: float, peer: float, target: float) -> Row:
    return Row(
        work, f"{peer / ours:.1f}× ({show(ours)} against {show(peer)})", f"{target:g}×", peer / ours >= target
    )


def within(work: str, duration: float, target: float) -> Row:
    return Row(work, show(duration), show(target), duration <= target)
