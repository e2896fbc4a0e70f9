"""What a check finds. One that breaks is a finding too."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from evaluator.messages import Refusal

Level = Literal["ok", "warning", "error"]
Verdicts = Iterator[tuple[Level, str]]


@dataclass(frozen=True)
class Finding:
    subject: str
    level: Level
    detail: str


def findings_of(subject: str, check: Callable[[], Verdicts]) -> Iterator[Finding]:
    try:
        for level, detail in check():
            yield Finding(subject, level, detail)
    except Refusal as refusal:
        yield Finding(subject, "error", str(refusal))
    except Exception as error:
        yield Finding(subject, "error", f"{type(error).__name__}: {error}")
