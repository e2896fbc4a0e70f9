"""Finds one utterance among a speaker's recordings."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice
from statistics import median_low
from typing import NamedTuple

from evaluator.datasets.alignment.confirmation import Waveform
from evaluator.datasets.alignment.correlation import HOP, RATE, filterbanks, loudest_query
from evaluator.datasets.alignment.media import Samples
from evaluator.datasets.alignment.recordings import Recording

CONFIRMED = 8.0
# No place elsewhere is looked for after one this good.
CERTAIN = 16.0
PEAKS_TRIED_NEARBY = 4
PEAKS_TRIED_ANYWHERE = 24
FRAMES_BETWEEN_PEAKS = 3
NEARBY = 45 * RATE
STRETCH = 5 * RATE
# Between places this close to the best, the waveform cannot choose, and the order does.
AS_GOOD = 0.6
# Samples by which an utterance may reach past the end of a recording's sound or picture.
OVERHANG = RATE // 5


@dataclass(frozen=True)
class Place:
    """In samples."""

    recording: str
    start: int
    length: int
    confirmation: float = 0.0

    def is_mostly(self, other: "Place") -> bool:
        return self.recording == other.recording and abs(self.start - other.start) < self.length / 2

    def lies_in(self, span: range) -> bool:
        overhang = min(OVERHANG, self.length // 8)
        return span.start - overhang <= self.start and self.start + self.length <= span.stop + overhang


class Matcher:
    def __init__(self, recordings: Sequence[Recording], threshold: float = CONFIRMED) -> None:
        self._recordings = recordings
        self._numbers = {recording.name: number for number, recording in enumerate(recordings)}
        self._threshold = threshold
        self._taken: dict[str, list[Place]] = defaultdict(list)
        self._recent: deque[tuple[int, int]] = deque(maxlen=3)

    def passed(self, place: Place) -> None:
        """Notes where the next utterance in spoken order lies."""
        self._taken[place.recording].append(place)
        self._recent.append(self._position(place))

    def find(self, samples: Samples, rejected: Sequence[Place] = ()) -> Place | None:
        # The median of three, so that one wrong match does not move it.
        expected = median_low(self._recent or [(0, 0)])
        search = _Search(samples, rejected)
        places: list[Place] = []
        for starts in self._guesses(search, expected):
            places = _best([*places, *search.confirmed(starts)])
            if any(place.confirmation >= max(CERTAIN, self._threshold) for place in self._free(places)):
                break
        places = [place for place in places if place.confirmation >= self._threshold]
        return min(
            self._free(places) or places,
            key=lambda place: (self._position(place) < expected, self._position(place)),
            default=None,
        )

    def _guesses(self, search: "_Search", expected: tuple[int, int]) -> Iterator[list["_Start"]]:
        """The cheapest first, so that utterances in order cost the same however long the recordings are."""
        number, start = expected
        yield search.peaks(
            [self._recordings[number]], PEAKS_TRIED_NEARBY, max(start, 0) // HOP, NEARBY // HOP
        )
        yield search.peaks(self._recordings, PEAKS_TRIED_ANYWHERE)
        yield list(search.by_waveform(self._recordings[number], start))
        for following in self._recordings[number + 1 : number + 2]:
            yield list(search.by_waveform(following, 0))

    def _position(self, place: Place) -> tuple[int, int]:
        return self._numbers[place.recording], place.start

    def _free(self, places: list[Place]) -> list[Place]:
        return [place for place in places if not any(map(place.is_mostly, self._taken[place.recording]))]


def _best(places: list[Place]) -> list[Place]:
    """The best place, and those that are as good. An echo of a better place is no other place."""
    places = sorted(places, key=lambda place: -place.confirmation)
    return places[:1] + [
        place
        for rank, place in enumerate(places[1:], 1)
        if place.confirmation >= max(AS_GOOD * places[0].confirmation, CONFIRMED)
        and not any(map(place.is_mostly, places[:rank]))
    ]


class _Start(NamedTuple):
    recording: Recording
    sample: int
    score: float = 0.0


class _Search:
    def __init__(self, samples: Samples, rejected: Sequence[Place]) -> None:
        self._length, self._rejected = len(samples), rejected
        self._waveform = Waveform(samples)
        features = filterbanks(samples)
        # Without its edges, so that it fits even where it overhangs the recording.
        edge = min(OVERHANG // HOP, len(features) // 8)
        first, self._query = loudest_query(features[edge : len(features) - edge])
        self._lead = edge + first

    def peaks(
        self, recordings: Sequence[Recording], count: int, first: int = 0, frames: int = 2**31
    ) -> list[_Start]:
        peaks = (peak for each in recordings for peak in islice(self._peaks_in(each, first, frames), count))
        return nlargest(count, peaks, key=lambda peak: peak.score)

    def by_waveform(self, recording: Recording, first: int) -> Iterator[_Start]:
        for start in range(first, min(first + NEARBY, recording.heard.stop), STRETCH):
            stretch = recording.excerpt(start, STRETCH + self._length)
            yield _Start(recording, start + self._waveform.best_start(stretch))

    def confirmed(self, starts: Sequence[_Start]) -> Iterator[Place]:
        for recording, start, _ in starts:
            lag, confirmation = self._waveform.confirm(recording.excerpt(start, self._length))
            place = Place(recording.name, start + lag, self._length, confirmation)
            spans = filter(None, (recording.heard, recording.filmed))
            if all(map(place.lies_in, spans)) and not any(map(place.is_mostly, self._rejected)):
                yield place

    def _peaks_in(self, recording: Recording, first: int, frames: int) -> Iterator[_Start]:
        scores = recording.correlator.scores(self._query, first, first + frames)

        def rule_out(middle: int, reach: int) -> None:
            scores[max(middle - reach, 0) : max(middle + reach + 1, 0)] = 0

        for place in self._rejected:
            if place.recording == recording.name:
                rule_out(place.start // HOP + self._lead - first, place.length // (2 * HOP))
        while len(scores) and scores[best := int(scores.argmax())] > 0:
            yield _Start(recording, (first + best - self._lead) * HOP, scores[best])
            rule_out(best, FRAMES_BETWEEN_PEAKS)
