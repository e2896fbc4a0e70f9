"""Files on disk that are whole or absent, even after a power cut."""

import hashlib
import os
from pathlib import Path
from typing import IO
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from leaderboard.locations import private_file

BLOCK_BYTES = 2**18


class FileOnDisk(File[bytes]):
    """An open file that nothing will write to again, so that storing it needs no copy."""

    def __init__(self, file: IO[bytes], name: str | None, sha256: str | None = None) -> None:
        super().__init__(file, name)
        self.handle, self.sha256 = file, sha256


def sha256_of(file: File[bytes]) -> str:
    if isinstance(file, FileOnDisk) and file.sha256:
        return file.sha256
    digest = hashlib.sha256()
    for block in file.chunks(BLOCK_BYTES):
        digest.update(block)
    return digest.hexdigest()


class DiskStorage(FileSystemStorage):
    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        """A name is random or holds its content's hash, so a file that has it already is the same."""
        return name

    def incoming_folder(self) -> Path:
        """For files that are not whole yet. It lies beside the others, since /tmp is often held in memory."""
        Path(self.location).mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder := Path(self.location, "incoming")).mkdir(exist_ok=True)
        return folder

    def names_under(self, folder: str) -> list[str]:
        files = filter(Path.is_file, Path(self.path(folder)).rglob("*"))
        return sorted(path.relative_to(self.location).as_posix() for path in files)

    def _save(self, name: str, content: File[bytes]) -> str:
        path, incoming = Path(self.path(name)), self.incoming_folder()
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (isinstance(content, FileOnDisk) and _link(content.handle, path)):
            _copy(content, incoming / uuid4().hex, path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return name


def _link(file: IO[bytes], path: Path) -> bool:
    """False if the two lie on different file systems, or on one without links."""
    _sync(file)
    try:
        path.hardlink_to(file.name)
    except OSError:
        return False
    return True


def _copy(content: File[bytes], partial: Path, path: Path) -> None:
    try:
        with private_file(partial).open("wb") as copy:
            copy.writelines(content.chunks(BLOCK_BYTES))
            _sync(copy)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
