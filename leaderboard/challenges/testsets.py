"""Copies a test set into storage under its hash, and loads it from there."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path, PosixPath
from shutil import rmtree
from typing import Any, cast

import orjson
from django.conf import settings
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import Storage, default_storage

from evaluator.messages import SetupFault, gettext_noop
from evaluator.readers.manifest import parse_manifest
from evaluator.testset import MANIFEST_NAME, MEDIA_FIELDS, RANKED_SPLITS, TestSet
from leaderboard.challenges.models import FrozenTestSet
from leaderboard.files.copies import copy_if_absent, each_file, stored_under
from leaderboard.files.disk import DiskStorage


class MediaFolder(PosixPath):
    """Fetches its files from the bucket when one is first named, since most work needs only the manifest."""

    def __truediv__(self, name: str | PathLike[str]) -> Any:
        fetch_media(self.parent.name)
        return Path(self, name)


def freeze(test_set: TestSet) -> str:
    sha256 = _hash(test_set)
    # With a bucket, this machine keeps a copy too, which it would otherwise fetch straight back.
    for storage in (default_storage, DiskStorage()) if settings.BUCKET else (default_storage,):
        present = set(cast(DiskStorage, storage).names_under(stored_name(sha256, "media")))
        absent = [path for path in _media(test_set) if stored_name(sha256, f"media/{path}") not in present]
        list(each_file(partial(_store_media, storage, sha256, test_set.folder), absent))
        # The manifest goes last, so that it marks a copy as whole.
        if not storage.exists(manifest := stored_name(sha256, MANIFEST_NAME)):
            storage.save(manifest, ContentFile(_manifest(test_set)))
    return sha256


def fetch_media(sha256: str) -> None:
    """Once on each machine."""
    manifest = stored_name(sha256, MANIFEST_NAME)
    if settings.BUCKET and not (disk := DiskStorage()).exists(manifest):
        media = stored_name(sha256, "media")
        list(each_file(partial(copy_if_absent, default_storage, disk), stored_under(media)))
        if _hash(replace(load_whole(sha256), folder=Path(disk.path(media)))) != sha256:
            rmtree(disk.path(media), ignore_errors=True)
            template = gettext_noop("The stored test set %(hash)s is damaged. Restore it from a backup.")
            raise SetupFault("damaged_test_set", template, hash=sha256)
        copy_if_absent(default_storage, disk, manifest)


def storage_is_this_installations() -> bool:
    """False for a machine that was given the wrong bucket or data folder."""
    known = FrozenTestSet.objects.order_by("-id").values_list("sha256", flat=True)[:5]
    return not known or any(default_storage.exists(stored_name(each, MANIFEST_NAME)) for each in known)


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
    return f"test-sets/{sha256}/{path}"


def _hash(test_set: TestSet) -> str:
    """It covers the manifest's content, not its layout, and each media file that is there."""
    digest = hashlib.sha256(_manifest(test_set))
    for path in _media(test_set):
        with (test_set.folder / path).open("rb") as file:
            digest.update(path.encode() + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _manifest(test_set: TestSet) -> bytes:
    options = orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
    return b"".join(orjson.dumps(utterance, option=options) for utterance in test_set.utterances)


def _media(test_set: TestSet) -> list[str]:
    named = {path for field in MEDIA_FIELDS for path in test_set.column(field) if path}
    return sorted(path for path in named if (test_set.folder / path).is_file())


def _store_media(storage: Storage, sha256: str, folder: Path, path: str) -> None:
    with (folder / path).open("rb") as file:
        storage.save(stored_name(sha256, f"media/{path}"), File(file))
