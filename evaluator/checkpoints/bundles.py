"""Lays a bundle out in a folder of its own, which is all that the sandbox sees of it."""

import re
from dataclasses import dataclass
from pathlib import Path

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
    place = weights_place(architecture)
    write_members([archives.file_member(path, place)], architecture.folder, name)
    return architecture


def weights_place(architecture: Bundle) -> str:
    """It must be stated: under a name that `load` does not look for, an untrained model could be ranked."""
    if not architecture.settings.weights:
        template = gettext_noop(
            'An architecture names the file that it loads. Add to its bundle.toml: weights = "weights.pt"'
        )
        raise Refusal("bad_settings", template)
    return archives.inner_path(architecture.settings.weights, FILE_NAME)
