"""Writes a working bundle from one of the examples in starters/."""

import shlex
from pathlib import Path
from typing import NamedTuple

from avboard_client.errors import Failure

STARTERS = Path(__file__).with_name("starters")
RECOGNISERS = {"wav2vec2": "wav2vec2", "whisper": "whisper"}
EXTRACTORS = {"plain": "plain_extraction", "onnx": "onnx", "pt2": "pt2"}
# For each protocol, each example's folder.
EXAMPLES = {
    "lrs2-id": {"plain": "plain_transcription", **RECOGNISERS},
    "cdsd-tta": {"plain": "plain_adaptation", **RECOGNISERS},
    "realssa-sim": EXTRACTORS,
    "realssa-real": EXTRACTORS,
}
PREPARING_NEEDS = {
    "wav2vec2": "torch and transformers",
    "whisper": "torch and transformers",
    "onnx": "torch and onnx",
    "pt2": "torch, in the runtime's version",
}


class Started(NamedTuple):
    files: list[str]
    next_steps: list[tuple[str, str]]


def start_bundle(protocol: str, example: str, folder: Path) -> Started:
    starter = STARTERS / EXAMPLES[protocol][example]
    texts = {path.name: path.read_text("utf-8") for path in sorted(starter.glob("[!.]*")) if path.is_file()}
    if protocol == "cdsd-tta":
        texts["model.py"] = texts["model.py"].replace('LANGUAGE = "en"', 'LANGUAGE = "zh"')
    if taken := [name for name in texts if (folder / name).exists() or (folder / name).is_symlink()]:
        raise Failure("exists", f"{folder} already has {', '.join(taken)}. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    return Started(list(texts), _next_steps(example, folder))


def _next_steps(example: str, folder: Path) -> list[tuple[str, str]]:
    path, prepare = shlex.quote(folder.as_posix()), shlex.quote((folder / "prepare.py").as_posix())
    steps = [
        ("Add any packages of requirements.txt that the server lacks", f"avb pack {path}"),
        ("Try it on the sample split, at no cost", f"avb submit CHALLENGE TRACK {path} --trial --wait"),
    ]
    if needs := PREPARING_NEEDS.get(example):
        steps.insert(0, (f"Save the weights (this needs {needs})", f"python {prepare}"))
    return steps
