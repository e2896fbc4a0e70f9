"""Takes a backup while the service runs."""

import json
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Model
from django.utils import timezone
from filelock import FileLock

from evaluator.messages import Refusal, quote
from evaluator.testset import MANIFEST_NAME
from leaderboard.backups import tables
from leaderboard.backups.snapshots import (
    ABOUT,
    SNAPSHOTS,
    Summary,
    files_of,
    latest_snapshot,
    open_snapshot,
    refusing_faults,
)
from leaderboard.challenges.architectures import ARCHITECTURES
from leaderboard.challenges.testsets import files_of_test_set, stored_name
from leaderboard.files.copies import Advance, Damaged, copy_verified, each_file, hash_in, holds, stored_under
from leaderboard.files.disk import DiskStorage
from leaderboard.files.keeping import holding_deletions
from leaderboard.files.ownership import require_own_storage
from leaderboard.installation import migrator, reach_database

SECONDS_BETWEEN_RENEWALS = 60


@refusing_faults()
def take_backup(folder: Path, advance: Advance) -> Summary:
    """It does not migrate first, so it also serves as the step before an upgrade."""
    reach_database()
    if not (migrations := list(migrator().loader.applied_migrations)):
        template = (
            "There is no installation here. Set AVBOARD_DATA_DIR or DATABASE_URL as the service has them."
        )
        raise Refusal("no_installation", template)
    require_own_storage()
    _prepare(folder)
    models = tables.models_at(migrations)
    with FileLock(folder / "lock"), holding_deletions() as renew_hold, TemporaryFile(dir=folder) as packed:
        for partial in files_of(folder).incoming_folder().iterdir():
            partial.unlink()
        name = f"{SNAPSHOTS}/{timezone.now():%Y-%m-%dT%H%M%S.%fZ}.zip"
        with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as snapshot:
            with tables.one_moment():
                rows = {label: _write_table(snapshot, label, model) for label, model in models.items()}
                wanted, test_sets = _files_in_use(models)
            wanted |= {name: hash_in(name) for name in stored_under(ARCHITECTURES)}
            for sha256 in test_sets:
                wanted |= _files_of_test_set(sha256, folder)
            hashes, copied = _copy_files(wanted, folder, advance, renew_hold)
            about = {"version": version("avboard"), "migrations": migrations, "rows": rows, "files": hashes}
            snapshot.writestr(ABOUT, json.dumps(about))
        DiskStorage(folder).save(name, File(packed))
    return Summary(folder / name, rows, len(hashes), copied, sorted(wanted.keys() - hashes.keys()))


def _prepare(folder: Path) -> None:
    if folder.resolve().is_relative_to(settings.MEDIA_ROOT) or (
        folder.exists()
        and not (folder / SNAPSHOTS).is_dir()
        and set(folder.glob("*")) - {folder / "lost+found"}
    ):
        template = "%(path)s holds other things than a backup. Name an empty or new folder."
        raise Refusal("bad_backup", template, path=quote(str(folder)))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / SNAPSHOTS).mkdir(mode=0o700, exist_ok=True)


def _write_table(snapshot: ZipFile, label: str, model: type[Model]) -> int:
    with snapshot.open(f"{label}.jsonl", "w", force_zip64=True) as file:
        return tables.write_rows(model, file)


def _files_in_use(models: dict[str, type[Model]]) -> tuple[dict[str, str], set[str]]:
    """Each file with its hash, and the test sets' hashes."""

    def rows(label: str) -> Any:
        return models[label]._base_manager.all()

    names = [
        *rows("submissions.submission").exclude(file="").values_list("file", flat=True),
        *rows("submissions.run").exclude(outputs="").values_list("outputs", flat=True),
    ]
    test_sets = {
        *rows("challenges.frozentestset").values_list("sha256", flat=True),
        *rows("challenges.asset").filter(kind="test_set").values_list("sha256", flat=True),
    }
    return {name: hash_in(name) for name in names}, test_sets


def _files_of_test_set(sha256: str, folder: Path) -> dict[str, str]:
    """If neither the installation nor the backup can list them, its manifest is reported as missing."""
    for storage in (default_storage, files_of(folder)):
        with suppress(Damaged):
            return files_of_test_set(sha256, storage)
    return {stored_name(sha256, MANIFEST_NAME): ""}


def _copy_files(
    wanted: dict[str, str], folder: Path, advance: Advance, renew_hold: Callable[[], object]
) -> tuple[dict[str, list[Any]], int]:
    """The hash and size of each file that is now in the backup, and how many had to be copied."""
    copies, known, fresh = files_of(folder), _known_files(folder), set()

    def copy(name: str) -> list[Any] | None:
        is_known = copies.exists(name) and known.get(name) == [wanted[name], copies.size(name)]
        if not (is_known or holds(copies, name, wanted[name])):
            try:
                copy_verified(name, wanted[name], copies)
            except (Damaged, FileNotFoundError):
                return None
            fresh.add(name)
        return [wanted[name], copies.size(name)]

    hashes, renewed_at = {}, monotonic()
    for name, found in zip(wanted, each_file(copy, wanted, advance), strict=True):
        if found:
            hashes[name] = found
        if monotonic() - renewed_at > SECONDS_BETWEEN_RENEWALS:
            renew_hold()
            renewed_at = monotonic()
    return hashes, len(fresh)


def _known_files(folder: Path) -> dict[str, list[Any]]:
    if latest := latest_snapshot(folder):
        with suppress(Refusal), open_snapshot(latest) as (_, about):
            return dict(about["files"])
    return {}
