"""A small audio track of noise, and the arithmetic of uploads in chunks."""

from hashlib import sha256

import numpy as np
import soundfile

from tests.support.data import write_manifest

RATE = 16_000
CHUNK = 8 * 2**20
QUICK_ROUND = '[[rounds]]\nslug = "dev"\nopens = 2020-01-01T00:00:00Z\nmetrics = ["si_snri"]\n'


def write_noise_set(folder, count=3, seconds=1, outputs=None):
    """Gives the test set's folder. Into `outputs` goes a system that halves the noise, as 64-bit WAV."""
    rng = np.random.default_rng(0)
    rows = [{"id": f"u{n}", "mixture": f"m{n}.wav", "target": f"t{n}.wav"} for n in range(count)]
    write_manifest(folder, rows)
    for row in rows:
        target, noise = rng.normal(0, 0.1, (2, seconds * RATE))
        soundfile.write(folder / row["target"], target, RATE)
        soundfile.write(folder / row["mixture"], target + noise, RATE)
        if outputs:
            outputs.mkdir(exist_ok=True)
            soundfile.write(outputs / f"{row['id']}.wav", target + noise / 2, RATE, "DOUBLE")
    return folder


def add_audio_challenge(installation, slug, test_set, per_day=5):
    path = installation.folder / f"{slug}.toml"
    track = f'[[tracks]]\nslug = "main"\nprotocol = "realssa-sim"\ntest_set = "{test_set}"\n'
    path.write_text(f'slug = "{slug}"\n{track}{QUICK_ROUND}submissions_per_day = {per_day}\n')
    installation.run("avboard", "challenge", "apply", path)


def checksum(data):
    return sha256(data).hexdigest()


def fingerprint(data):
    return checksum("".join(checksum(data[at : at + CHUNK]) for at in range(0, len(data), CHUNK)).encode())
