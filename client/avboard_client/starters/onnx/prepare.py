"""Run this once to export weights.onnx. Put your trained network in the place of this stand-in."""

from pathlib import Path

import torch

SAMPLES_PER_FRAME = 640


class Network(torch.nn.Module):
    """Turns the mixture up and down with the picture."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = torch.nn.Linear(96 * 96, 1)

    def forward(self, mixture: torch.Tensor, video: torch.Tensor) -> torch.Tensor:
        gains: torch.Tensor = self.gate(video.flatten(1).float() / 255).sigmoid()[:, 0]
        frames = torch.arange(mixture.shape[0]) // SAMPLES_PER_FRAME
        return mixture * gains[frames.clamp(max=video.shape[0] - 1)]


if __name__ == "__main__":
    torch.manual_seed(0)
    weights = Path(__file__).parent / "weights.onnx"
    example = (torch.zeros(32_000), torch.zeros(50, 96, 96, dtype=torch.uint8))
    # Utterances differ in length, so the first axis of each input must stay free.
    torch.onnx.export(
        Network().eval(),
        example,
        weights,
        input_names=["mixture", "video"],
        output_names=["speech"],
        dynamic_axes={"mixture": {0: "samples"}, "video": {0: "frames"}, "speech": {0: "samples"}},
        dynamo=False,
    )
    print(f"Saved {weights}.")
