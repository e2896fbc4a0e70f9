"""What the transcript protocols share."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

import numpy as np

from evaluator.limits import Limits
from evaluator.messages import Refusal, gettext_noop
from evaluator.metrics.edits import Edits, error_rate
from evaluator.protocols.base import Metric, Outputs, Protocol, Ratio, Scores, Stage, Tallies, Totals
from evaluator.readers.archives import Member
from evaluator.readers.uploads import Upload, open_path
from evaluator.testset import TestSet, Utterance

EDIT_KEYS = ("substitutions", "deletions", "insertions")
EDIT_METRICS = (
    Metric("substitutions", gettext_noop("Sub."), gettext_noop("Substitutions"), "lower", decimals=0),
    Metric("deletions", gettext_noop("Del."), gettext_noop("Deletions"), "lower", decimals=0),
    Metric("insertions", gettext_noop("Ins."), gettext_noop("Insertions"), "lower", decimals=0),
)


def edit_tallies(edits: Edits) -> Tallies:
    return dict(vars(edits))


def transcripts_by_step(outputs: Sequence[Member]) -> dict[int, list[str]]:
    rows = [json.loads(member.read()) for member in outputs]
    return {int(step): [row[step] for row in rows] for step in rows[0]}


def pooled_scores(rate_key: str, totals: Totals) -> Scores:
    rate = error_rate(sum(totals[key] for key in EDIT_KEYS), totals["reference_length"])
    return {rate_key: rate} | {key: totals[key] for key in (*EDIT_KEYS, "reference_length")}


class TranscriptProtocol(Protocol[Outputs]):
    """Scored in one quick stage."""

    normalise: Callable[[Sequence[str]], list[str]]

    @cached_property
    def stages(self) -> Sequence[Stage]:  # type: ignore[override]
        return [Stage("transcripts", gettext_noop("Scoring"), tuple(metric.key for metric in self.metrics))]

    def required_fields(self, keys: Sequence[str] | None) -> tuple[str, ...]:
        return ("text",)

    def is_ratio(self, key: str) -> bool:
        return key == self.ranked.key or key in self.series

    def ratio(self, key: str, tallies: Tallies) -> Ratio | None:
        errors = (
            tallies.get(f"errors_{key.partition('_')[2]}")
            if key in self.series
            else sum(tallies[k] for k in EDIT_KEYS)
        )
        return None if errors is None else (100.0 * np.asarray(errors), tallies["reference_length"])

    def check_references(self, test_set: TestSet) -> None:
        if not any(self.normalise([reference])[0] for reference in test_set.column("text")):
            raise Refusal(
                "empty_references",
                gettext_noop('Every "text" to be scored is empty once normalised. Fill in the references.'),
            )

    def open(self, path: Path, name: str, limits: Limits, scratch: Path) -> AbstractContextManager[Upload]:
        return nullcontext(open_path(path, name, limits))

    def sample_submission(
        self, test_set: TestSet, stem: Callable[[Utterance], str]
    ) -> Iterator[tuple[str, bytes]]:
        yield (
            "sample_submission.json",
            json.dumps(dict.fromkeys(test_set.ids, "your words"), ensure_ascii=False, indent=0).encode(),
        )
