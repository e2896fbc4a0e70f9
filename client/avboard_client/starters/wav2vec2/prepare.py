"""Run this once: the service has no network, so the model must travel in the bundle."""

from pathlib import Path

from transformers import AutoModelForCTC, AutoProcessor

MODEL = "facebook/wav2vec2-base-960h"

if __name__ == "__main__":
    weights = Path(__file__).parent / "weights"
    AutoProcessor.from_pretrained(MODEL).save_pretrained(weights)
    AutoModelForCTC.from_pretrained(MODEL).save_pretrained(weights)
    print(f"Saved {MODEL} in {weights}.")
