"""Sends the Hugging Face examples through a service, and runs the same models directly."""

import hashlib
import json
import shutil
import tarfile

import soundfile

from tests.support.data import read_manifest, shared_data, write_manifest

# The example, its protocol, and the test set.
CASES = [("wav2vec2", "lrs2-id", "librispeech-audio"), ("whisper", "cdsd-tta", "aishell-audio")]
LANGUAGES = {"lrs2-id": "en", "cdsd-tta": "zh"}


def open_track(service, slug, protocol, data, shortest=None):
    """Gives the public rows. The shortest clip is also the sample."""
    source, folder = shared_data(f"data/{data}"), service.folder / f"{slug}-set"
    rows = sorted(read_manifest(source), key=lambda row: (source / row["audio"]).stat().st_size)[:shortest]
    (folder / "audio").mkdir(parents=True)
    for row in rows:
        shutil.copyfile(source / row["audio"], folder / row["audio"])
    write_manifest(folder, [*rows, rows[0] | {"id": "sample", "split": "sample"}])
    service.add_challenge(slug, folder, protocol=protocol, track='inputs = ["audio"]')
    return [row | {"audio": folder / row["audio"]} for row in rows]


def make_bundle(service, slug, example, protocol, steps=0):
    folder = service.folder / f"{slug}-bundle"
    service.run("avb", "init", protocol, folder, "--example", example)
    service.run("python", folder / "prepare.py")
    (folder / "bundle.toml").write_text(f"adaptation.steps = {steps}")
    return folder


def submit(service, slug, bundle, token):
    service.run("avb", "login", service.url, "--token", token)
    id_ = json.loads(service.run("avb", "submit", slug, "main", bundle, "--json").stdout)["id"]
    return service.wait_for(id_, token, seconds=1800)


def stored_transcripts(service, rows):
    """At step 0, from the newest run."""
    newest = max((service.folder / "data/files/outputs").iterdir(), key=lambda path: path.stat().st_mtime)
    with tarfile.open(newest) as archive:
        names = (hashlib.sha256(row["id"].encode()).hexdigest() for row in rows)
        return [json.load(archive.extractfile(name))["0"] for name in names]


def direct_transcripts(example, protocol, bundle, rows):
    """By transformers' own pipeline, which shares no code with the examples."""
    from transformers import pipeline

    recogniser = pipeline("automatic-speech-recognition", str(bundle / "weights"), device="cpu")
    greedy = {"language": LANGUAGES[protocol], "task": "transcribe", "num_beams": 1, "do_sample": False}
    options = {"generate_kwargs": greedy | {"max_new_tokens": 440}} if example == "whisper" else {}
    return [
        recogniser(soundfile.read(row["audio"], dtype="float32")[0], **options)["text"].strip()
        for row in rows
    ]
