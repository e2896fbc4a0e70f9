"""A clip and its spectrogram as data addresses, so that a page with them needs no other file."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from evaluator.messages import gettext_noop
from evaluator.readers.archives import Member
from evaluator.readers.sound import Signal, decode, resample
from evaluator.testset import TestSet

RATE = 16_000
LONGEST_SECONDS = 20
WINDOW, HOP = 400, 160
DECIBELS_SHOWN = 70
LABELS = {
    "audio": gettext_noop("Audio"),
    "mixture": gettext_noop("Mixture"),
    "target": gettext_noop("Target"),
}


@dataclass(frozen=True)
class Player:
    """`label` is marked for translation."""

    label: str
    sound: str
    spectrogram: str


def players_for(test_set: TestSet, row: int, output: Member | None) -> list[Player]:
    """Of the utterance's files that are there."""
    utterance, players = test_set.utterances[row], []
    for field in (field for field in LABELS if field in utterance):
        with suppress(OSError, soundfile.SoundFileError):
            players.append(_player(LABELS[field], (test_set.folder / utterance[field]).read_bytes()))
    return players + ([_player(gettext_noop("Output"), output.read())] if output else [])


def _player(label: str, data: bytes) -> Player:
    channels, rate = decode(data)
    signal = resample(np.ascontiguousarray(channels[: LONGEST_SECONDS * rate, 0]), rate, RATE)
    signal = np.pad(0.9 * signal / (np.abs(signal).max(initial=0) or 1), (0, max(0, WINDOW - len(signal))))
    soundfile.write(sound := BytesIO(), signal, RATE, format="FLAC")
    return Player(label, _address("audio/flac", sound), _address("image/jpeg", _spectrogram(signal)))


def _spectrogram(signal: Signal) -> BytesIO:
    from matplotlib.image import imsave

    power = np.abs(np.fft.rfft(sliding_window_view(signal, WINDOW)[::HOP] * np.hanning(WINDOW))) ** 2
    decibels = 10 * np.log10(power.T / (power.max() or 1) + 1e-12)
    imsave(picture := BytesIO(), decibels, -DECIBELS_SHOWN, 0, "magma", "jpeg", "lower")
    return picture


def _address(media_type: str, content: BytesIO) -> str:
    return f"data:{media_type};base64,{b64encode(content.getvalue()).decode()}"
