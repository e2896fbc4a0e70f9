"""The rates of a bundle's inputs. The evaluator has them too, but a bundle cannot import it."""

RATE = 16_000
FRAME_RATE = 25
SAMPLES_A_FRAME = RATE // FRAME_RATE
