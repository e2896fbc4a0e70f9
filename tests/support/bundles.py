"""Bundles that need only NumPy, and test sets for them."""

import shutil
import textwrap

import numpy as np
import soundfile

from tests.support.data import require, write_manifest

RATE = 16_000
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# Each clip of `spoken_set` is a constant whose level, and whose video's brightness, spell its digit.
LISTENS = f"return {WORDS}[round(float(audio[0]) * 20) - 1]"
WATCHES = f"return {WORDS}[int(video[0, 0, 0]) // 20 - 1] if video.all() else 'blind'"


def write_bundle(folder, body, method="transcribe(self, audio)", top="", settings="", loading="pass"):
    require(shutil.which("bwrap"), "bubblewrap")
    folder.mkdir(parents=True, exist_ok=True)
    source = (
        f"import os, sys, time\nimport numpy as np\n{textwrap.dedent(top)}\n\n"
        f"class Model:\n    calls = 0\n\n    def {method}:\n{_indented(body, 8)}\n\n"
        f"def load(folder, device, speaker=None):\n    model = Model()\n"
        f"{_indented(loading, 4)}\n    return model\n"
    )
    (folder / "model.py").write_text(source)
    if settings:
        (folder / "bundle.toml").write_text(settings)
    return folder


def write_extractor(folder, body, **options):
    return write_bundle(folder, body, "extract(self, mixture, video)", **options)


def packed(folder, form="zip"):
    return folder.parent / shutil.make_archive(str(folder), form, folder.parent, folder.name)


def spoken_set(folder, public=6, private=0, sample=0):
    """Sample clips say 8 or 9, private ones 6 or 7, and public ones the rest."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for split, count, digits in (
        ("public", public, range(6)),
        ("private", private, (6, 7)),
        ("sample", sample, (8, 9)),
    ):
        for number in range(count):
            name, digit = f"{split}{number}", digits[number % len(digits)]
            soundfile.write(folder / f"{name}.wav", np.full(RATE // 2, (digit + 1) / 20), RATE, "FLOAT")
            np.save(folder / f"{name}.npy", np.full((12, 96, 96), 20 * (digit + 1), np.uint8))
            files = {"audio": f"{name}.wav", "video": f"{name}.npy"}
            rows.append(
                {"id": name, "speaker": "ab"[number % 2], "text": WORDS[digit], "split": split, **files}
            )
    return write_manifest(folder, rows)


def mixed_set(folder, public=4, private=0, sample=0, seconds=1):
    """Each mixture is its target plus noise. Sample clips are 0.2 s longer, so that a model can tell."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, rows = np.random.default_rng(0), []
    for split, count in (("public", public), ("private", private), ("sample", sample)):
        for name in (f"{split}{number}" for number in range(count)):
            length = round((seconds + 0.2 * (split == "sample")) * RATE)
            target = 0.2 * np.sin(np.arange(length) * rng.uniform(0.02, 0.05))
            soundfile.write(folder / f"{name}-t.wav", target, RATE, "FLOAT")
            soundfile.write(folder / f"{name}-m.wav", target + rng.normal(0, 0.1, length), RATE, "FLOAT")
            np.save(folder / f"{name}.npy", rng.integers(1, 255, (length // 640, 96, 96), np.uint8))
            files = {"mixture": f"{name}-m.wav", "target": f"{name}-t.wav", "video": f"{name}.npy"}
            rows.append({"id": name, "split": split, **files})
    return write_manifest(folder, rows)


def _indented(text, spaces):
    return textwrap.indent(textwrap.dedent(text).strip("\n"), " " * spaces)
