"""Keeps what can be made again: judges, compiled code, and what depends on references alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from uuid import uuid4

from platformdirs import user_cache_path


def cache_root() -> Path:
    return Path(os.environ.get("AVBOARD_CACHE_DIR") or user_cache_path("avboard")).expanduser()


def cache_folder(name: str) -> Path:
    if not (folder := cache_root() / name).is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        # What is derived from secret references is secret too.
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """On disk, since /tmp is often in memory. It is not created until something needs it."""
    try:
        yield (folder := cache_root() / "scratch" / uuid4().hex)
    finally:
        rmtree(folder, ignore_errors=True)
