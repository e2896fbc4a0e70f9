"""This machine's working space, and the clean-up of what killed processes leave in it."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.db.models import QuerySet

from leaderboard.files.disk import DiskStorage
from leaderboard.submissions.models import UNFINISHED, Evaluation, Shard, ShardState
from leaderboard.uploads.models import UNFINISHED_UPLOAD, Upload

IDLE_COPIES_KEPT = 3


def scratch_root() -> Path:
    (root := Path(settings.DATA_DIR, "scratch")).mkdir(mode=0o700, exist_ok=True)
    return root


def shared_scratch(evaluation: Evaluation) -> Path:
    """For all its shards. After a restore, an id can come again with another upload."""
    return scratch_root() / f"{evaluation.id}-{evaluation.submission.file_sha256[:16]}"


def own_scratch(evaluation: Evaluation, shard_id: int, attempt: int) -> Path:
    return shared_scratch(evaluation) / f"attempt-{shard_id}-{attempt}"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with TemporaryDirectory(dir=scratch_root(), prefix="temporary-") as folder:
        yield Path(folder)


def has_room(size: int) -> bool:
    """Makes it if need be. A copy that no running job uses can be fetched or unpacked again."""
    idle = []
    for folder in list(scratch_root().glob("[0-9]*-*")):
        with suppress(FileNotFoundError):
            if not _shards_of(folder).filter(state=ShardState.RUNNING).exists():
                idle.append((folder.stat().st_mtime, folder))
    idle.sort(reverse=True)
    while idle and (len(idle) > IDLE_COPIES_KEPT or shutil.disk_usage(scratch_root()).free < size):
        shutil.rmtree(idle.pop()[1], ignore_errors=True)
    return shutil.disk_usage(scratch_root()).free >= size


def clear_scratch() -> None:
    """Each folder is listed before the database is asked about it, so one that is new is never taken."""
    for folder in list(scratch_root().glob("[0-9]*-*")):
        if not _shards_of(folder).filter(state__in=UNFINISHED).exists():
            shutil.rmtree(folder, ignore_errors=True)
    for folder in list(scratch_root().glob("*/attempt-*")):
        _, shard_id, attempt = folder.name.split("-")
        if not Shard.objects.filter(id=shard_id, attempt=attempt, state=ShardState.RUNNING).exists():
            shutil.rmtree(folder, ignore_errors=True)
    for folder in _long_untouched(scratch_root().glob("temporary-*")):
        shutil.rmtree(folder, ignore_errors=True)
    for path in _long_untouched(DiskStorage().incoming_folder().iterdir()):
        unfinished = Upload.objects.filter(UNFINISHED_UPLOAD).values_list("id", flat=True)
        if path.name not in {id_.hex for id_ in unfinished}:
            path.unlink(missing_ok=True)


def _shards_of(folder: Path) -> QuerySet[Shard]:
    return Shard.objects.filter(evaluation=int(folder.name.split("-")[0]))


def _long_untouched(paths: Iterator[Path]) -> Iterator[Path]:
    for path in paths:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - 3600 * settings.UPLOAD_KEEP_HOURS:
                yield path
