"""The usable share of each speaker's utterances."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.datasets.alignment.correlation import RATE
from evaluator.datasets.alignment.ledger import Entry, State


@dataclass(frozen=True)
class Shares:
    reviewers: int
    entries: Sequence[Entry]
    speakers: dict[str, Counter[State]]
    total: Counter[State]

    def to_json(self) -> dict[str, Any]:
        return {
            "reviewers": self.reviewers,
            "total": _figures(self.total),
            "speakers": {speaker: _figures(counts) for speaker, counts in self.speakers.items()},
            "utterances": list(map(self._describe, self.entries)),
        }

    def _describe(self, entry: Entry) -> dict[str, Any]:
        described = {
            "id": entry.utterance["id"],
            "state": entry.state(self.reviewers),
            "rejections": len(entry.rejected),
        }
        if place := entry.place:
            described["recording"], described["confirmation"] = place.recording, round(place.confirmation, 1)
            described["start"], described["end"] = place.start / RATE, (place.start + place.length) / RATE
        return described


def shares_of(entries: Sequence[Entry], reviewers: int) -> Shares:
    speakers: dict[str, Counter[State]] = defaultdict(Counter)
    for entry in entries:
        speakers[entry.utterance["speaker"]][entry.state(reviewers)] += 1
    return Shares(reviewers, entries, speakers, sum(speakers.values(), Counter()))


def _figures(counts: Counter[State]) -> dict[str, float]:
    states = {state.value: counts[state] for state in State}
    return {"utterances": counts.total(), **states, "usable": 100 * counts[State.accepted] / counts.total()}
