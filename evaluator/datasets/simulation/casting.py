"""Decides from the seed what each scene is called, where it plays and who speaks in it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, cycle, islice

import numpy as np
from numpy.random import Generator

from evaluator.datasets.simulation.sources import Sound, Sources, Speech

ID_DIGITS = 16


@dataclass(frozen=True)
class Seed:
    """Everything comes from it by a hash, so that no id or drawn value leads back to it."""

    value: int

    def name(self, *purpose: object) -> str:
        return self._hash(purpose)[:ID_DIGITS]

    def generator(self, *purpose: object) -> Generator:
        return np.random.default_rng(int(self._hash(("generator", *purpose)), 16))

    def _hash(self, purpose: Iterable[object]) -> str:
        return hashlib.sha256("\0".join(map(str, (self.value, *purpose))).encode()).hexdigest()


@dataclass(frozen=True)
class Scene:
    id: str
    scenario: str
    target: Speech


class Cast:
    def __init__(self, sources: Sources, seed: Seed) -> None:
        self.seed = seed
        self.noises, self.events = sources.noises, sources.events or sources.noises
        self.enrollments = {
            speaker: spoken[seed.generator("enrollment", speaker).integers(len(spoken))]
            for speaker, spoken in _by_speaker(sources.speech).items()
            if len(spoken) > 1
        }
        # Similarity to an enrollment should measure the voice, and not that it is the very recording.
        withheld = {speech.sound.digest for speech in self.enrollments.values()}
        self.targets = [speech for speech in sources.speech if speech.sound.digest not in withheld]
        others = [
            speech for speech in sources.interferers or self.targets if speech.sound.digest not in withheld
        ]
        self._voices = {speaker: [s.sound for s in spoken] for speaker, spoken in _by_speaker(others).items()}
        self._speakers = list(self._voices)

    @property
    def fewest_other_speakers(self) -> int:
        return len(self._voices) - any(target.speaker in self._voices for target in self.targets)

    def scenes(self, total: int | None, scenarios: Sequence[str]) -> list[Scene]:
        """Every target is used once before any is used again."""
        orders = (self.seed.generator("order", turn).permutation(len(self.targets)) for turn in count())
        rows = islice((row for order in orders for row in order), total or len(self.targets))
        return [
            Scene(self.seed.name("scene", number), scenario, self.targets[row])
            for number, (row, scenario) in enumerate(zip(rows, cycle(scenarios)))
        ]

    def voices(self, target: Speech, near: int, far: int, random: Generator) -> list[list[Sound]]:
        """The utterances of each near speaker, then of each far one. Only far speakers may share a voice."""
        drawn = random.choice(len(self._speakers), min(len(self._speakers), near + far + 1), replace=False)
        others = [
            self._voices[speaker] for row in drawn if (speaker := self._speakers[row]) != target.speaker
        ]
        return [*others[:near], *islice(cycle(others[near:]), far)]


def _by_speaker(speeches: Iterable[Speech]) -> dict[str, list[Speech]]:
    spoken = defaultdict(list)
    for speech in speeches:
        spoken[speech.speaker].append(speech)
    return spoken
