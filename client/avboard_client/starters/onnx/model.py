"""Runs weights.onnx, which prepare.py exports."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

SAMPLES_PER_FRAME = 640


class Extractor:
    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        self.session = session

    def extract(
        self, mixture: NDArray[np.float32], video: NDArray[np.uint8] | None = None
    ) -> NDArray[np.float32]:
        if video is None:
            video = np.zeros((len(mixture) // SAMPLES_PER_FRAME + 1, 96, 96), np.uint8)
        return np.asarray(self.session.run(["speech"], {"mixture": mixture, "video": video})[0])


def load(folder: Path, device: str) -> Extractor:
    has_gpu = device != "cpu" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    provider = "CUDAExecutionProvider" if has_gpu else "CPUExecutionProvider"
    return Extractor(onnxruntime.InferenceSession(folder / "weights.onnx", providers=[provider]))
