"""Lays a bundle out in a folder of its own, which is all that the sandbox sees of it."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePath

from evaluator.checkpoints.bundle_settings import FILE_NAME, BundleSettings, read_settings
from evaluator.checkpoints.recognising import ENTRY_POINT
from evaluator.limits import Limits
from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers import archives
from evaluator.readers.unpacking import find_top, unpack_into, write_members

# Some wheels keep their libraries in a hidden folder.
LITTER = re.compile(r"(^|/)(\.(?!libs/)|__MACOSX/|__pycache__/)")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    settings: BundleSettings

    @classmethod
    def at(cls, folder: Path, name: str) -> "Bundle":
        if not (top := find_top(folder, ENTRY_POINT)):
            raise not_a_bundle(name)
        return cls(top, read_settings(top))


def not_a_bundle(name: str) -> Refusal:
    template = gettext_noop(
        "%(file)s is not a bundle: a folder, zip or tar with one model.py at its top. `avb init` writes one."
    )
    return Refusal("not_a_bundle", template, file=quote(name))


def unpack(path: Path, name: str, target: Path, limits: Limits) -> Bundle:
    if path.is_file():
        limits.check_bundle_size(path.stat().st_size)
    unpack_into(path, name, target, limits, LITTER)
    return Bundle.at(target, name)


def add_weights(architecture: Bundle, path: Path, name: str, limits: Limits) -> Bundle:
    """`architecture` is an unpacked copy."""
    limits.check_bundle_size(path.stat().st_size)
    suffix = re.sub(r"[^.a-z0-9]", "", PurePath(name).suffix.lower())[:20]
    place = archives.inner_path(architecture.settings.weights or f"weights{suffix}", FILE_NAME)
    write_members([archives.file_member(path, place)], architecture.folder, name)
    return architecture
