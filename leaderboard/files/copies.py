"""Copies stored files between a bucket and this machine's disk."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, cast

from django.conf import settings
from django.core.files.storage import Storage, default_storage

from leaderboard.files.disk import DiskStorage

# A test set is tens of thousands of small files, and each waits for the network or the disk.
FILES_AT_ONCE = 8

Done = TypeVar("Done")
# Takes how many are done, and of how many.
Advance = Callable[[int, int], object]


def on_disk(name: str, scratch: Path) -> Path:
    """The stored file itself or, from a bucket, a copy under `scratch`."""
    if not settings.BUCKET:
        return Path(default_storage.path(name))
    copy_if_absent(default_storage, copies := DiskStorage(scratch), name)
    return Path(copies.path(name))


def copy_if_absent(source: Storage, target: Storage, name: str) -> None:
    if not target.exists(name):
        with source.open(name) as file:
            target.save(name, file)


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
