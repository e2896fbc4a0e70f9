"""Lays a bundle out in a folder of its own, which is all that the sandbox sees of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from errno import EEXIST, EISDIR, ENAMETOOLONG, ENOTDIR
from pathlib import Path, PurePath
from shutil import rmtree

from evaluator.checkpoints.bundle_settings import FILE_NAME, BundleSettings, read_settings
from evaluator.checkpoints.recognising import ENTRY_POINT
from evaluator.limits import Limits
from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers import archives
from evaluator.readers.archives import Member
from evaluator.readers.audio_uploads import require_room

# Some wheels keep their libraries in a hidden folder.
LITTER = re.compile(r"(^|/)(\.(?!libs/)|__MACOSX/|__pycache__/)")
# The sandbox's user may be another than ours. The folder above keeps everyone else out.
READABLE = 0o755


@dataclass(frozen=True)
class Bundle:
    folder: Path
    settings: BundleSettings

    @classmethod
    def at(cls, folder: Path, name: str) -> "Bundle":
        found = (
            [folder / ENTRY_POINT] if (folder / ENTRY_POINT).is_file() else [*folder.glob(f"*/{ENTRY_POINT}")]
        )
        if len(found) != 1:
            raise not_a_bundle(name)
        return cls(found[0].parent, read_settings(found[0].parent))


def not_a_bundle(name: str) -> Refusal:
    template = gettext_noop(
        "%(file)s is not a bundle: a folder, zip or tar with one model.py at its top. `avb init` writes one."
    )
    return Refusal("not_a_bundle", template, file=quote(name))


def unpack(path: Path, name: str, target: Path, limits: Limits) -> Bundle:
    rmtree(target, ignore_errors=True)
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    target.mkdir()
    if path.is_dir():
        _refuse_links(path, name)
        _write(archives.screened(archives.folder_members(path), name, limits, LITTER), target, name)
    else:
        limits.check_bundle_size(path.stat().st_size)
        with path.open("rb") as file, archives.refusing_damage(name):
            if (members := archives.stream_members(file, name, limits)) is None:
                raise not_a_bundle(name)
            _write(archives.screened(members, name, limits, LITTER), target, name)
    return Bundle.at(target, name)


def add_weights(architecture: Bundle, path: Path, name: str, limits: Limits) -> Bundle:
    """`architecture` is an unpacked copy."""
    limits.check_bundle_size(path.stat().st_size)
    suffix = re.sub(r"[^.a-z0-9]", "", PurePath(name).suffix.lower())[:20]
    place = archives.inner_path(architecture.settings.weights or f"weights{suffix}", FILE_NAME)
    _write([archives.file_member(path, place)], architecture.folder, name)
    return architecture


def _refuse_links(folder: Path, name: str) -> None:
    """A stranger's link could name the references, and copying would bring them in."""
    root = folder.resolve()
    for path in folder.rglob("*"):
        inner = path.relative_to(folder).as_posix()
        if (
            path.is_symlink()
            and not LITTER.search(inner)
            and (path.is_dir() or not path.resolve().is_relative_to(root))
        ):
            raise archives.leaves_folder(name, inner)


def _write(members: Iterable[Member], target: Path, name: str) -> None:
    for member in members:
        require_room(target, member.size)
        try:
            (path := target / member.path).parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(member.blocks())
        except OSError as error:
            if error.errno in (EEXIST, EISDIR, ENAMETOOLONG, ENOTDIR):
                raise archives.damaged(name) from None
            raise
    for path in (target, *target.rglob("*")):
        path.chmod(READABLE)
