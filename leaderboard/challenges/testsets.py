"""Copies a test set into storage under its hash, and loads it from there."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import orjson
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from evaluator.messages import SetupFault, gettext_noop
from evaluator.readers.manifest import parse_manifest
from evaluator.testset import MANIFEST_NAME, MEDIA_FIELDS, RANKED_SPLITS, TestSet
from leaderboard.challenges.models import FrozenTestSet


def freeze(test_set: TestSet) -> str:
    """The hash covers the manifest's content, not its layout, and each media file that is there."""
    options = orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
    manifest = b"".join(orjson.dumps(utterance, option=options) for utterance in test_set.utterances)
    folder = test_set.folder
    named = {path for field in MEDIA_FIELDS for path in test_set.column(field) if path}
    media = sorted(path for path in named if (folder / path).is_file())

    digest = hashlib.sha256(manifest)
    for path in media:
        with (folder / path).open("rb") as file:
            digest.update(path.encode() + b"\0" + hashlib.file_digest(file, "sha256").digest())
    sha256 = digest.hexdigest()

    # The manifest goes last, so that it marks a copy as whole.
    if not default_storage.exists(_stored(sha256, MANIFEST_NAME)):
        for path in media:
            if not default_storage.exists(stored := _stored(sha256, f"media/{path}")):
                with (folder / path).open("rb") as file:
                    default_storage.save(stored, File(file))
        default_storage.save(_stored(sha256, MANIFEST_NAME), ContentFile(manifest))
    return sha256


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
    if not default_storage.exists(_stored(sha256, MANIFEST_NAME)):
        raise SetupFault("unknown_asset", gettext_noop("This server has no test set %(hash)s."), hash=sha256)
    with default_storage.open(_stored(sha256, MANIFEST_NAME)) as file:
        test_set = parse_manifest(file.read(), name, required)
    return replace(test_set, folder=Path(default_storage.path(_stored(sha256, "media"))))


def _stored(sha256: str, path: str) -> str:
    return f"test-sets/{sha256}/{path}"
