"""One trajectory of test-time adaptation beside a separate run for each number of steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.measuring import Row, medians, ratio
from evaluator.checkpoints.runner.adaptation import REPORTED_STEPS, Adapter
from tests.support.mixtures import RATE, speech
from tests.support.plain_adaptation import adapt_plainly, settings

MODEL = "facebook/wav2vec2-base-960h"
CLIPS = 3
SHORTEST_SECONDS = 2


class Recogniser:
    def __init__(self) -> None:
        # Here, so that the other benchmarks do not wait for the import.
        from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

        self.processor = Wav2Vec2Processor.from_pretrained(MODEL)
        self.network = Wav2Vec2ForCTC.from_pretrained(MODEL).eval()

    def logits(self, audio: NDArray[np.float32]) -> Any:
        values = self.processor(audio, sampling_rate=RATE, return_tensors="pt").input_values
        return self.network(values).logits[0]

    def decode(self, logits: Any) -> str:
        return str(self.processor.decode(logits.argmax(-1)))

    def transcribe(self, audio: NDArray[np.float32]) -> str:
        return self.decode(self.logits(audio))


def adaptation() -> Iterator[Row]:
    model = Recogniser()
    long_enough = (samples for _, _, samples in speech() if len(samples) >= SHORTEST_SECONDS * RATE)
    clips = sorted(long_enough, key=len)[:CLIPS]
    adapter = Adapter(model, settings(scope="layernorm"), [])
    norms = [value for name, value in model.network.named_parameters() if _is_in_layer_norm(model, name)]

    def separately(clip: NDArray[np.float32], steps: int) -> str:
        return str(adapt_plainly(model, model.network, norms, clip, steps, 2e-4, 2e-5, 1.5, 1))

    separately(clips[0], 1)  # The first pass reads the weights from disk.
    ours: list[dict[int, str]] = []
    theirs: list[dict[int, str]] = []

    def take_turns(clip: NDArray[np.float32]) -> list[float]:
        return medians(
            lambda: ours.append(adapter.adapt({"audio": clip})),
            lambda: theirs.append({steps: separately(clip, steps) for steps in REPORTED_STEPS}),
            runs=1,
        )

    our_time, peer_time = map(sum, zip(*map(take_turns, clips), strict=True))
    yield ratio(f"Adaptation of layer norms, {MODEL}, {CLIPS} LibriSpeech clips", our_time, peer_time, 2)
    same = [one[steps] == other[steps] for one, other in zip(ours, theirs, strict=True) for steps in other]
    yield Row(
        "Its transcripts against the separate runs'", f"{sum(same)} of {len(same)} the same", "all", all(same)
    )


def _is_in_layer_norm(model: Recogniser, name: str) -> bool:
    return type(model.network.get_submodule(name.rpartition(".")[0])).__name__ == "LayerNorm"
