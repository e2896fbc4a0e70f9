"""Plays a scene's sources in its room, and sets their levels at the first microphone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from evaluator.datasets.simulation.casting import Cast, Scene
from evaluator.datasets.simulation.responses import Channels, arrival, diffuse, impulse_responses
from evaluator.datasets.simulation.scenarios import MICROPHONES, RATE, SCENARIOS, Range, Room, draw_room
from evaluator.datasets.simulation.sources import Sound
from evaluator.messages import Refusal, quote_first
from evaluator.readers.sound import Signal

# In dB below the target.
FAR_SIR = (20, 35)
NEAR_SIR = (-5, 5)
NOISE_SNR = (5, 20)
EVENT_SNR = (-5, 10)

OVERLAP = (0.1, 1.0)
SHARE_OF_OVERLAP = (0.5, 1.0)
EVENT_SECONDS = (0.5, 2.0)
EVENT_SEARCH_SAMPLES = 10 * RATE
FADE_SAMPLES = RATE // 100
SHORTEST_SPAN = RATE // 5
TRIES_FOR_SOUND = 100
SMALLEST_FFT = 8192


@dataclass(frozen=True)
class Part:
    """A sound as the microphones hear it, which plays for `length` samples from `start`."""

    heard: Channels
    start: int
    length: int
    sources: list[str]
    below_target: float = 0

    @property
    def power(self) -> float:
        return float(np.square(self.heard[0], dtype=np.float64).sum()) / self.length

    def under(self, target: "Part", decibels: Range, random: Generator) -> "Part":
        below = round(random.uniform(*decibels), 1)
        gain = (target.power / self.power / 10 ** (below / 10)) ** 0.5
        return Part(self.heard * gain, self.start, self.length, self.sources, below)

    def record(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "heard"}


@dataclass(frozen=True)
class Mix:
    room: Room
    responses: list[Channels]
    target: Part
    near: list[Part]
    far: Part | None
    noise: Part
    events: list[Part]

    @property
    def mixture(self) -> Channels:
        parts = filter(None, (*self.near, self.far, self.noise, *self.events))
        return sum((part.heard for part in parts), self.target.heard)


def mix(scene: Scene, cast: Cast) -> Mix:
    random = cast.seed.generator("scene", scene.id)
    room = draw_room(SCENARIOS[scene.scenario], random)
    responses = impulse_responses(room, random)
    total = scene.target.sound.length
    unplayed = zip(room.sources, responses, strict=True)

    def play(signals: Sequence[Signal], sources: list[str], start: int = 0) -> Part:
        """From the next of the room's sources, so that the direct sound of each arrives at `start`."""
        placed = [(arrival(room, position), each) for position, each in islice(unplayed, len(signals))]
        latest = max(delay for delay, _ in placed)
        wet = reverberate(signals, [_delayed(each, latest - delay) for delay, each in placed])
        heard = _delayed(wet[:, latest : latest + total - start], start, total)
        return Part(heard, start, len(signals[0]), sources)

    def somewhere(length: int, start: int = 0, within: int = total) -> int:
        return start + int(random.integers(within - length, endpoint=True))

    target = play([_unit_power(scene.target.sound.read())], [scene.target.sound.name])
    voices = cast.voices(scene.target, len(room.near), len(room.far), random)

    near: list[Part] = []
    for voice in voices[: len(room.near)]:
        # The first near speaker's span is the overlap, and the others speak inside it.
        start, within, shares = (
            (near[0].start, near[0].length, SHARE_OF_OVERLAP) if near else (0, total, OVERLAP)
        )
        length = max(SHORTEST_SPAN, round(within * random.uniform(*shares)))
        signal, names = _excerpt(voice, length, random)
        near.append(
            play([_faded(signal)], names, somewhere(length, start, within)).under(target, NEAR_SIR, random)
        )

    far = None
    if crowd := [_excerpt(voice, total, random) for voice in voices[len(room.near) :]]:
        names = [name for _, spoken in crowd for name in spoken]
        far = play([signal for signal, _ in crowd], names).under(target, FAR_SIR, random)

    events = []
    for _ in room.events:
        signal, name = _event(cast.events, min(total, round(RATE * random.uniform(*EVENT_SECONDS))), random)
        events.append(play([signal], [name], somewhere(len(signal))).under(target, EVENT_SNR, random))

    sound = _any(cast.noises, random)
    stretches = np.array([_excerpt([sound], total, random)[0] for _ in range(MICROPHONES)], np.float32)
    noise = Part(diffuse(stretches), 0, total, [sound.name]).under(target, NOISE_SNR, random)
    return Mix(room, responses, target, near, far, noise, events)


def reverberate(signals: Sequence[Signal], responses: Sequence[Channels]) -> Channels:
    """The sum of equally long signals, each convolved with its response.

    By overlap-add. Unlike SciPy's, it sums the spectra, so a crowd takes one inverse transform.
    """
    length, taps = len(signals[0]), max(response.shape[1] for response in responses)
    size = max(1 << (2 * taps - 1).bit_length(), SMALLEST_FFT)
    blocks = -(-length // (step := size - taps))
    spectra = np.zeros((MICROPHONES, blocks, size // 2 + 1), np.complex64)
    for signal, response in zip(signals, responses, strict=True):
        pieces = _delayed(signal[None], 0, blocks * step).reshape(blocks, step)
        spectra += fft.rfft(response, size)[:, None] * fft.rfft(pieces, size)
    wet = np.zeros((MICROPHONES, blocks * step + taps), np.float32)
    for block, heard in enumerate(fft.irfft(spectra, size).swapaxes(0, 1)):
        wet[:, block * step : block * step + size] += heard
    return wet[:, : length + taps - 1]


def _delayed(channels: NDArray[np.floating], by: int, length: int | None = None) -> Channels:
    delayed = np.zeros((len(channels), length or by + channels.shape[1]), np.float32)
    delayed[:, by : by + channels.shape[1]] = channels
    return delayed


def _any(sounds: Sequence[Sound], random: Generator) -> Sound:
    return sounds[int(random.integers(len(sounds)))]


def _excerpt(sounds: Sequence[Sound], length: int, random: Generator) -> tuple[Signal, list[str]]:
    """From a random place in one of the sounds. Where that is too short, others follow."""
    for _ in range(TRIES_FOR_SOUND):
        used = [first := _any(sounds, random)]
        last_start = first.length - length if first.length >= 2 * length else first.length // 2
        pieces = [first.read(int(random.integers(last_start, endpoint=True)), length)]
        missing = length - len(pieces[0])
        while missing:
            used.append(_any(sounds, random))
            pieces.append(used[-1].read(0, missing))
            missing -= len(pieces[-1])
        if (signal := np.concatenate(list(map(_faded, pieces)) if pieces[1:] else pieces)).any():
            return _unit_power(signal), list(dict.fromkeys(sound.name for sound in used))
    raise _mostly_silent(sounds)


def _event(sounds: Sequence[Sound], longest: int, random: Generator) -> tuple[Signal, str]:
    """The loudest part of a stretch of one of the sounds. A short sound is played whole."""
    for _ in range(TRIES_FOR_SOUND):
        sound = _any(sounds, random)
        start = int(random.integers(max(0, sound.length - EVENT_SEARCH_SAMPLES), endpoint=True))
        if (stretch := sound.read(start, EVENT_SEARCH_SAMPLES)).any():
            if len(stretch) > longest:
                energy = np.cumsum(stretch**2)
                loudest = np.argmax(energy[longest:] - energy[:-longest]) + 1
                stretch = _faded(stretch[loudest : loudest + longest])
            return _unit_power(stretch), sound.name
    raise _mostly_silent(sounds)


def _mostly_silent(sounds: Sequence[Sound]) -> Refusal:
    template = "Only silence was found in %(names)s. Cut the silence out, or use other recordings."
    return Refusal("mostly_silent", template, names=quote_first(sound.name for sound in sounds))


def _unit_power(signal: Signal) -> Signal:
    return np.asarray(signal / np.sqrt(np.mean(signal**2)))


def _faded(signal: Signal) -> Signal:
    ramp = np.arange(1, min(len(signal) // 2, FADE_SAMPLES) + 1) / FADE_SAMPLES
    faded = signal.copy()
    faded[: len(ramp)] *= ramp
    faded[::-1][: len(ramp)] *= ramp
    return faded
