"""Takes an organizer's archive of a test set or an architecture, checks it, and freezes it under its hash."""

from collections import Counter
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.conf import settings
from django.core.files import File
from django.http import HttpRequest
from django.utils.translation import gettext_noop

from evaluator.checkpoints.bundles import unpack
from evaluator.messages import Refusal, printable, quote, quote_first
from evaluator.readers.manifest import parse_manifest
from evaluator.readers.unpacking import find_top, unpack_into
from evaluator.testset import MANIFEST_NAME, MEDIA_FIELDS, TestSet
from leaderboard.accounts.models import User
from leaderboard.accounts.users import require_organizer
from leaderboard.challenges.architectures import freeze_architecture
from leaderboard.challenges.models import Asset, AssetKind
from leaderboard.challenges.testsets import freeze
from leaderboard.files.disk import FileOnDisk
from leaderboard.files.scratch import temporary_folder
from leaderboard.refusals import one_line
from leaderboard.uploads.incoming import (
    body_size,
    incoming_folder,
    read_multipart,
    require_file,
    require_space,
)

ARCHIVE_SUFFIXES = (".gz", ".xz", ".bz2", ".tar", ".tgz", ".zip", ".jsonl")


def admit_asset(user: User, size: int) -> None:
    require_organizer(user)
    settings.LIMITS.check_unpacked_size(size)
    require_space(3 * size)  # The archive, its unpacked copy and the frozen one.


def read_asset_form(request: HttpRequest, user: User) -> None:
    admit_asset(user, body_size(request))
    read_multipart(request)


def take_posted_asset(user: User, file: File[bytes] | None, kind: str, name: str) -> Asset:
    file = require_file(file)
    if isinstance(file, FileOnDisk):
        return take_asset(user, kind, Path(file.handle.name), str(file.name), name)
    with NamedTemporaryFile(dir=incoming_folder()) as copy:
        copy.writelines(file.chunks())
        copy.flush()
        return take_asset(user, kind, Path(copy.name), str(file.name), name)


def take_asset(user: User, kind: str, path: Path, file_name: str, name: str) -> Asset:
    name = one_line(name, 100) or _stem(one_line(file_name[:100], 100))
    with temporary_folder() as scratch:
        target = scratch / "unpacked"
        if kind == AssetKind.ARCHITECTURE:
            sha256, sizes = freeze_architecture(unpack(path, file_name, target, settings.LIMITS)), {}
        else:
            test_set = _read_test_set(path, file_name, target)
            sha256, sizes = freeze(test_set), dict(Counter(test_set.splits))
    return Asset.objects.create(owner=user, kind=kind, name=name, sha256=sha256, split_sizes=sizes)


def _read_test_set(path: Path, file_name: str, target: Path) -> TestSet:
    is_archive = unpack_into(path, file_name, target, settings.LIMITS)
    if is_archive and not (folder := find_top(target, MANIFEST_NAME)):
        template = gettext_noop("%(file)s has no manifest.jsonl at its top. Pack the test set's folder.")
        raise Refusal("manifest_unreadable", template, file=quote(file_name))
    manifest = folder / MANIFEST_NAME if is_archive and folder else path
    settings.LIMITS.check_transcript_size(manifest.stat().st_size)
    test_set = TestSet(
        parse_manifest(
            manifest.read_bytes(), MANIFEST_NAME if is_archive else printable(file_name)
        ).utterances,
        (),
        manifest.parent if is_archive else target,
    )
    named = dict.fromkeys(name for field in MEDIA_FIELDS for name in test_set.column(field) if name)
    absent = [name for name in named if not (test_set.folder / name).is_file()]
    # A set for transcripts may name media and bring none, as when its licence keeps them off the server.
    if 0 < len(absent) < len(named):
        template = gettext_noop(
            "The manifest names files that the archive lacks (%(count)s): %(paths)s. Add them."
        )
        raise Refusal("missing_inputs", template, count=len(absent), paths=quote_first(absent))
    return test_set


def _stem(file_name: str) -> str:
    for suffix in ARCHIVE_SUFFIXES:
        file_name = file_name.removesuffix(suffix)
    return file_name or "test-set"
