"""An utterance's inputs, as a model gets them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.protocols import AnyProtocol
from evaluator.readers.sound import decode, reading_reference, resample
from evaluator.readers.video import FRAME_RATE, read_mouths
from evaluator.testset import TestSet, Utterance

Samples = NDArray[np.float32]
Inputs = dict[str, NDArray[Any]]

RATE = 16_000
SAMPLES_A_FRAME = RATE // FRAME_RATE
INPUT_NAMES = ("audio", "mixture", "video")


def on_offer(test_set: TestSet, allowed: Collection[str]) -> list[str]:
    """Those of the allowed inputs that every utterance has."""
    return [name for name in INPUT_NAMES if name in allowed and all(test_set.column(name))]


def usual_inputs(protocol: AnyProtocol, test_set: TestSet) -> list[str]:
    """The protocol's own. On a test set with none of them, what it has."""
    return on_offer(test_set, protocol.inputs) or on_offer(test_set, INPUT_NAMES)


def read_inputs(test_set: TestSet, utterance: Utterance, names: Sequence[str]) -> Inputs:
    return {
        name: read_mouths(test_set.folder / utterance[name])
        if name == "video"
        else _sound(test_set, utterance, name)
        for name in names
    }


def _sound(test_set: TestSet, utterance: Utterance, name: str) -> Samples:
    with reading_reference(utterance, name):
        channels, rate = decode((test_set.folder / utterance[name]).read_bytes())
        if not len(channels):
            raise ValueError
    return resample(np.ascontiguousarray(channels[:, 0]), rate, RATE).astype(np.float32)
