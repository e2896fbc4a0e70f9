"""An utterance's inputs, as a model gets them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.messages import Message, gettext_noop, message
from evaluator.protocols import AnyProtocol
from evaluator.readers.sound import decode, expected_shapes, reading_reference, resample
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


def why_not_at_our_rate(test_set: TestSet) -> Message | None:
    """Losing the band above 8 kHz is itself a filter, which a bundle would be credited or blamed for."""
    if not (rates := {shape.rate for shape in expected_shapes(test_set) if shape} - {RATE}):
        return None
    template = gettext_noop(
        "Bundles work at 16 kHz, but the test set has mixtures at %(rate)s Hz, so their scores do not "
        "compare with "
        "those of uploaded audio. Resample the test set."
    )
    return message("other_rate", template, rate=max(rates))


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
