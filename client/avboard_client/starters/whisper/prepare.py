"""Run this once: the service has no network, so the model must travel in the bundle."""

from pathlib import Path

from transformers import WhisperForConditionalGeneration, WhisperProcessor

MODEL = "openai/whisper-tiny"  # Any multilingual one: those that end in .en take no language.

if __name__ == "__main__":
    weights = Path(__file__).parent / "weights"
    WhisperProcessor.from_pretrained(MODEL).save_pretrained(weights)
    WhisperForConditionalGeneration.from_pretrained(MODEL).save_pretrained(weights)
    print(f"Saved {MODEL} in {weights}.")
