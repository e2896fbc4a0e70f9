"""Tells a bundle, or a bare weights file, from a system's outputs, without unpacking it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from evaluator.limits import MEGABYTE, Limits
from evaluator.messages import Refusal
from evaluator.readers import archives
from evaluator.readers.archives import Member

ENTRY_POINT = "model.py"
WEIGHTS_SUFFIXES = (".pt", ".pth", ".pt2", ".ckpt", ".bin", ".safetensors", ".onnx")
# A tar has no index, so only its start is read.
MOST_FILES_SEEN = 500
MOST_BYTES_SEEN = 64 * MEGABYTE
_OUTPUT = re.compile(r"\.(wav|flac|txt|jsonl?|[ct]sv|trn|xlsx)$", re.IGNORECASE)
_MARKER = re.compile(r"([^/]+/){0,3}(model\.py|bundle\.toml)")


def is_weights(name: str) -> bool:
    return name.lower().endswith(WEIGHTS_SUFFIXES)


def is_bundle_path(path: Path, limits: Limits) -> bool:
    if path.is_dir():
        return (path / ENTRY_POINT).is_file() or any(path.glob(f"*/{ENTRY_POINT}"))
    if not path.is_file():  # A pipe can be read only once.
        return False
    with path.open("rb") as file:
        return is_bundle(file, path.name, limits)


def is_bundle(file: IO[bytes], name: str, limits: Limits) -> bool:
    """False for a faulty archive too, which the readers of outputs then explain."""
    try:
        has_index = archives.is_zip(archives.head_of(file))
        with archives.refusing_damage(name):
            members = archives.stream_members(file, name, limits) or ()
            plain = (member for member in members if member.is_plain)
            return _looks_like_bundle(archives.screened(plain, name, limits), has_index)
    except Refusal:
        return False
    finally:
        file.seek(0)


def _looks_like_bundle(members: Iterable[Member], has_index: bool) -> bool:
    seen = of_outputs = 0
    for count, member in enumerate(members, 1):
        if _MARKER.fullmatch(member.path):
            return True
        seen += member.size
        of_outputs += member.size if _OUTPUT.search(member.path) else 0
        if not has_index and (count >= MOST_FILES_SEEN or seen >= MOST_BYTES_SEEN):
            return of_outputs < seen / 2
    return False
