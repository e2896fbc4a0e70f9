"""Run this once to export weights.pt2. Put your trained network in the place of this stand-in."""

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
    weights = Path(__file__).parent / "weights.pt2"
    example = (torch.zeros(32_000), torch.zeros(50, 96, 96, dtype=torch.uint8))
    # Utterances differ in length, so the first axis of each input must stay free.
    free = {0: torch.export.Dim.DYNAMIC}
    torch.export.save(torch.export.export(Network().eval(), example, dynamic_shapes=(free, free)), weights)
    print(f"Saved {weights}.")
