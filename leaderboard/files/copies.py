"""Reads stored files onto this machine's disk, and checks them against their hashes."""

import hashlib
import shutil
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeVar, cast

from django.conf import settings
from django.core.files import File
from django.core.files.storage import Storage, default_storage
from django.utils.translation import gettext_noop

from evaluator.messages import SetupFault
from evaluator.readers.audio_uploads import SPARED_BYTES
from leaderboard.files.disk import DiskStorage, sha256_of
from leaderboard.refusals import Unavailable

# A test set is tens of thousands of small files, and each waits for the network or the disk.
FILES_AT_ONCE = 8

Done = TypeVar("Done")
# Takes how many are done, and of how many.
Advance = Callable[[int, int], object]


class Damaged(SetupFault):
    def __init__(self, name: str) -> None:
        template = gettext_noop(
            "The stored file %(name)s is damaged. Run: avboard restore --files-only BACKUP"
        )
        super().__init__("damaged_file", template, name=name)


class _Verified(File[bytes]):
    """Raises after its last block, which keeps a wrong copy from ever taking its name."""

    def __init__(self, file: File[bytes], name: str, sha256: str) -> None:
        super().__init__(file, name)
        self.source, self.sha256 = file, sha256

    def chunks(self, chunk_size: int | None = None) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for block in self.source.chunks(chunk_size):
            digest.update(block)
            yield block
        if digest.hexdigest() != self.sha256:
            raise Damaged(str(self.name))


def hash_in(name: str) -> str:
    """The name of an upload, an output or an architecture ends in its SHA-256."""
    return PurePosixPath(name).stem[-64:]


def on_disk(name: str, scratch: Path, is_verified: bool = True) -> Path:
    """The stored file itself or, from a bucket, a copy under `scratch`. A copy is always verified, once."""
    if not settings.BUCKET:
        if is_verified:
            with default_storage.open(name) as file:
                if sha256_of(file) != hash_in(name):
                    raise Damaged(name)
        return Path(default_storage.path(name))
    if not (copies := DiskStorage(scratch)).exists(name):
        copy_verified(name, hash_in(name), copies, SPARED_BYTES)
    return Path(copies.path(name))


def copy_verified(name: str, sha256: str, target: DiskStorage, spared_bytes: int = 0) -> None:
    with default_storage.open(name) as file:
        if spared_bytes and shutil.disk_usage(target.incoming_folder()).free < file.size + spared_bytes:
            raise Unavailable("no_space", gettext_noop("The server's disk is full. Try again later."))
        target.save(name, _Verified(file, name, sha256))


def holds(storage: Storage, name: str, sha256: str) -> bool:
    with suppress(FileNotFoundError), storage.open(name) as file:
        return sha256_of(file) == sha256
    return False


def stored_under(folder: str) -> list[str]:
    return cast(DiskStorage, default_storage).names_under(folder)


def each_file(
    action: Callable[[str], Done], names: Collection[str], advance: Advance | None = None
) -> Iterator[Done]:
    with ThreadPoolExecutor(FILES_AT_ONCE) as threads:
        for done, result in enumerate(threads.map(action, names), 1):
            yield result
            if advance:
                advance(done, len(names))
