"""Files on disk that are whole or absent, even after a power cut."""

import errno
import hashlib
import os
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from django.core.files import File
from django.core.files.storage import FileSystemStorage
from django.db import transaction
from django.db.models.fields.files import FieldFile

HASHED_BLOCK_BYTES = 2**18


class FileOnDisk(File[bytes]):
    """An open file that nothing will write to again, so that storing it needs no copy."""

    def __init__(self, file: IO[bytes], name: str | None, sha256: str | None = None) -> None:
        super().__init__(file, name)
        self.handle, self.sha256 = file, sha256


def sha256_of(file: File[bytes]) -> str:
    if isinstance(file, FileOnDisk) and file.sha256:
        return file.sha256
    digest = hashlib.sha256()
    for block in file.chunks(HASHED_BLOCK_BYTES):
        digest.update(block)
    return digest.hexdigest()


def discard_on_commit(stored: FieldFile) -> None:
    """Empties the field now, and deletes its file once that is committed."""
    if stored:
        transaction.on_commit(partial(stored.storage.delete, str(stored.name)), robust=True)
        type(stored.instance)._base_manager.filter(pk=stored.instance.pk).update(**{stored.field.name: ""})


class DurableStorage(FileSystemStorage):
    def _save(self, name: str, content: File[bytes]) -> str:
        path = Path(self.path(name))
        Path(self.location).mkdir(mode=0o700, exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (isinstance(content, FileOnDisk) and _link(content.handle, path)):
            with NamedTemporaryFile(dir=path.parent, prefix=".partial-") as copy:
                copy.writelines(content.chunks())
                _link(copy, path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return name


def _link(file: IO[bytes], path: Path) -> bool:
    """False if the two lie on different file systems."""
    file.flush()
    os.fsync(file.fileno())
    try:
        path.hardlink_to(file.name)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return False
    return True
