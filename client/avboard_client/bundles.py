"""Tells bundles and weights from other uploads, and lists a bundle's files."""

import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from avboard_client.errors import Failure
from avboard_client.listing import ARCHIVE_ERRORS, is_zip, name_within

ENTRY = "model.py"
WEIGHTS_SUFFIXES = (".pt", ".pth", ".pt2", ".ckpt", ".bin", ".safetensors", ".onnx")
LITTER = ("__pycache__", "__macosx", "thumbs.db", "desktop.ini")


def is_weights(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in WEIGHTS_SUFFIXES


def is_bundle(path: Path) -> bool:
    if path.is_dir():
        return bundle_root(path) is not None
    with path.open("rb") as file:
        try:
            if is_zip(file):
                return _has_entry(zipfile.ZipFile(file).namelist())
            with tarfile.open(fileobj=file) as archive:
                return _has_entry(entry.name for entry in archive)
        except (*ARCHIVE_ERRORS, OSError):
            return False


def bundle_root(folder: Path) -> Path | None:
    """The folder itself, or its only child, whichever has model.py."""
    children = [child for child in folder.iterdir() if not is_litter(child.name)]
    roots = [folder, *children] if len(children) == 1 else [folder]
    return next((root for root in roots if root.is_dir() and (root / ENTRY).is_file()), None)


def require_root(folder: Path) -> Path:
    if not (root := bundle_root(folder)):
        raise Failure("not_a_bundle", f"{folder} has no {ENTRY}. To start a bundle, run: avb init PROTOCOL")
    return root


def bundle_files(root: Path) -> dict[str, Path]:
    """By their paths inside the bundle, in order. A link stands for what it points to."""
    return dict(sorted((name_within(root, path), path) for path in _walk(root, ())))


def is_litter(name: str) -> bool:
    # Some wheels keep their shared libraries in .libs.
    return (name.startswith(".") and name != ".libs") or name.lower() in LITTER


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        raise Failure("bad_link", f"{folder} is a link to a folder that holds it. Remove the link.")
    for path in folder.iterdir():
        if is_litter(path.name):
            continue
        if path.is_file():
            yield path
        elif not path.exists():
            raise Failure("bad_link", f"{path} is a link to nothing. Mend it or remove it.")
        elif path.is_dir() and not (path / "pyvenv.cfg").exists():
            yield from _walk(path, (*above, real))


def _has_entry(names: Iterable[str]) -> bool:
    tops: set[str] = set()
    is_under_a_top = False
    for name in names:
        parts = PurePosixPath(name.replace("\\", "/")).parts
        if parts == (ENTRY,):
            return True
        if not any(map(is_litter, parts)):
            tops.update(parts[:1])
            is_under_a_top |= parts[1:] == (ENTRY,)
    return is_under_a_top and len(tops) == 1
