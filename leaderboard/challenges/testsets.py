"""Copies a test set into storage under its hash, and loads it from there."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path, PosixPath, PurePosixPath
from typing import Any, cast

import orjson
from django.conf import settings
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import Storage, default_storage

from evaluator.messages import SetupFault, gettext_noop
from evaluator.readers.audio_uploads import SPARED_BYTES
from evaluator.readers.manifest import parse_manifest
from evaluator.testset import MANIFEST_NAME, MEDIA_FIELDS, RANKED_SPLITS, TestSet
from leaderboard.challenges.models import FrozenTestSet
from leaderboard.files.copies import Damaged, copy_verified, each_file
from leaderboard.files.disk import DiskStorage
from leaderboard.files.ownership import TEST_SETS

CHECKSUMS_NAME = "checksums.json"


class MediaFolder(PosixPath):
    """Fetches its files from the bucket when one is first named, since most work needs only the manifest."""

    def __truediv__(self, name: str | PathLike[str]) -> Any:
        fetch_media(self.parent.name)
        return Path(self, name)


def freeze(test_set: TestSet) -> str:
    """The hash covers the manifest's content, not its layout, and each media file that is there."""
    options = orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
    manifest = b"".join(orjson.dumps(utterance, option=options) for utterance in test_set.utterances)
    named = {path for field in MEDIA_FIELDS for path in test_set.column(field) if path}
    paths = sorted(path for path in named if (test_set.folder / path).is_file())
    checksums = dict(zip(paths, each_file(partial(_checksum, test_set.folder), paths), strict=True))
    sha256 = _hash(manifest, checksums)
    # With a bucket, this machine keeps a copy too, which it would otherwise fetch straight back.
    for storage in (default_storage, DiskStorage()) if settings.BUCKET else (default_storage,):
        present = set(cast(DiskStorage, storage).names_under(f"{TEST_SETS}/{sha256}"))
        absent = [path for path in paths if _media_name(sha256, path) not in present]
        list(each_file(partial(_store_media, storage, sha256, test_set.folder), absent))
        # The manifest goes last, so that it marks a copy as whole.
        for name, content in ((CHECKSUMS_NAME, orjson.dumps(checksums)), (MANIFEST_NAME, manifest)):
            if stored_name(sha256, name) not in present:
                storage.save(stored_name(sha256, name), ContentFile(content))
    return sha256


def files_of_test_set(sha256: str, storage: Storage = default_storage) -> dict[str, str]:
    """The hash that each of its stored files must have, with the manifest last."""
    contents = {}
    for name in (stored_name(sha256, CHECKSUMS_NAME), stored_name(sha256, MANIFEST_NAME)):
        with suppress(FileNotFoundError), storage.open(name) as file:
            contents[name] = file.read()
    with suppress(TypeError, ValueError):
        listed, manifest = contents.values()
        if _hash(manifest, checksums := dict(orjson.loads(listed))) == sha256:
            media = {_media_name(sha256, path): checksum for path, checksum in checksums.items()}
            return media | {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    raise Damaged(stored_name(sha256, MANIFEST_NAME))


def fetch_media(sha256: str) -> None:
    """Once on each machine."""
    manifest = stored_name(sha256, MANIFEST_NAME)
    if settings.BUCKET and not (disk := DiskStorage()).exists(manifest):
        files = files_of_test_set(sha256)
        absent = [name for name in files if name != manifest and not disk.exists(name)]
        list(each_file(lambda name: copy_verified(name, files[name], disk, SPARED_BYTES), absent))
        copy_verified(manifest, files[manifest], disk)


def name_frozen(sha256: str, test_set: TestSet, name: str) -> FrozenTestSet:
    sizes = Counter(test_set.splits)
    return FrozenTestSet.objects.get_or_create(sha256=sha256, name=name, defaults={"split_sizes": sizes})[0]


@lru_cache(maxsize=16)
def load_split(sha256: str, split: str = "") -> TestSet:
    """With no split, the public and private utterances, which every upload must cover."""
    return load_whole(sha256).only(*([split] if split else RANKED_SPLITS))


@lru_cache(maxsize=8)
def load_whole(sha256: str) -> TestSet:
    return read_frozen(sha256, (), MANIFEST_NAME)


def read_frozen(sha256: str, required: Sequence[str], name: str) -> TestSet:
    if not default_storage.exists(stored_name(sha256, MANIFEST_NAME)):
        raise SetupFault("unknown_asset", gettext_noop("This server has no test set %(hash)s."), hash=sha256)
    with default_storage.open(stored_name(sha256, MANIFEST_NAME)) as file:
        test_set = parse_manifest(file.read(), name, required)
    return replace(test_set, folder=MediaFolder(settings.MEDIA_ROOT, stored_name(sha256, "media")))


def stored_name(sha256: str, path: str) -> str:
    return f"{TEST_SETS}/{sha256}/{path}"


def _media_name(sha256: str, path: str) -> str:
    return stored_name(sha256, PurePosixPath("media", path).as_posix())


def _hash(manifest: bytes, checksums: dict[str, str]) -> str:
    listed = (path.encode() + b"\0" + bytes.fromhex(checksum) for path, checksum in checksums.items())
    return hashlib.sha256(manifest + b"".join(listed)).hexdigest()


def _checksum(folder: Path, path: str) -> str:
    with (folder / path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _store_media(storage: Storage, sha256: str, folder: Path, path: str) -> None:
    with (folder / path).absolute().open("rb") as file:
        storage.save(_media_name(sha256, path), File(file))
