"""Copies a folder, zip or tar into a folder of ours, with only plain files that stay inside it."""

import re
from collections.abc import Iterable
from errno import EEXIST, EISDIR, ENAMETOOLONG, ENOTDIR
from pathlib import Path
from shutil import rmtree

from evaluator.limits import Limits
from evaluator.readers import archives
from evaluator.readers.archives import Member
from evaluator.readers.audio_uploads import require_room

# A sandbox's user may be another than ours. The folder above keeps everyone else out.
READABLE = 0o755


def unpack_into(
    path: Path, name: str, target: Path, limits: Limits, litter: re.Pattern[str] = archives.LITTER
) -> bool:
    """False for a file that is no archive."""
    rmtree(target, ignore_errors=True)
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    target.mkdir()
    if path.is_dir():
        _refuse_links(path, name, litter)
        write_members(archives.screened(archives.folder_members(path), name, limits, litter), target, name)
        return True
    with path.open("rb") as file, archives.refusing_damage(name):
        if (members := archives.stream_members(file, name, limits)) is not None:
            write_members(archives.screened(members, name, limits, litter), target, name)
    return members is not None


def find_top(folder: Path, marker: str) -> Path | None:
    """The folder itself, or the only one in it, that holds that file.

    An archive may wrap it more than once.
    """
    if (folder / marker).is_file():
        return folder
    if len(found := list(folder.glob(f"*/{marker}"))) == 1:
        return found[0].parent
    return (
        find_top(inner[0], marker)
        if len(inner := list(folder.iterdir())) == 1 and inner[0].is_dir()
        else None
    )


def write_members(members: Iterable[Member], target: Path, name: str) -> None:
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


def _refuse_links(folder: Path, name: str, litter: re.Pattern[str]) -> None:
    """A stranger's link could name the references, and copying would bring them in."""
    root = folder.resolve()
    for link in filter(Path.is_symlink, folder.rglob("*")):
        inner = link.relative_to(folder).as_posix()
        if not litter.search(inner) and (link.is_dir() or not link.resolve().is_relative_to(root)):
            raise archives.leaves_folder(name, inner)
