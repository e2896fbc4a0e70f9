"""The conditions in which some of the video is missing."""

import hashlib
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from evaluator.messages import Message, gettext_noop, message


@dataclass(frozen=True)
class Condition:
    percent: int
    in_one_run: bool

    @property
    def name(self) -> str:
        return "all" if self.percent == 100 else f"{'run' if self.in_one_run else 'random'}_{self.percent}"

    @property
    def title(self) -> Message:
        if self.percent == 100:
            return message("missing_video", gettext_noop("All frames missing"))
        at_random, in_one_run = (
            gettext_noop("%(percent)s%% at random"),
            gettext_noop("%(percent)s%% in one run"),
        )
        return message("missing_video", in_one_run if self.in_one_run else at_random, percent=self.percent)

    def apply(self, video: NDArray[Any], id_: str) -> NDArray[Any]:
        """Hashes pick the frames, so they are the same for every entry and every version of NumPy."""

        def draw(place: object) -> int:
            return int.from_bytes(hashlib.sha256(f"{self.name} {place} {id_}".encode()).digest())

        count = (len(video) * self.percent + 50) // 100
        start = draw("start") % (len(video) - count + 1)
        dropped = (
            range(start, start + count) if self.in_one_run else sorted(range(len(video)), key=draw)[:count]
        )
        damaged = video.copy()
        damaged[list(dropped)] = 0
        return damaged


_ALL = [*(Condition(percent, run) for run in (False, True) for percent in (25, 50, 75)), Condition(100, True)]
CONDITIONS = {condition.name: condition for condition in _ALL}
