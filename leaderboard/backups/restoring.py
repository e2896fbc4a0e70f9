"""Fills an empty installation from a backup. The rows come last and all at once, so it can be run again."""

from functools import partial
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from evaluator.messages import Refusal, quote
from leaderboard.accounts.models import User
from leaderboard.backups import tables
from leaderboard.backups.snapshots import (
    FILES,
    Summary,
    files_of,
    latest_snapshot,
    open_snapshot,
    refusing_faults,
)
from leaderboard.challenges.architectures import ARCHITECTURES
from leaderboard.challenges.models import Challenge
from leaderboard.files.copies import Advance, each_file, holds
from leaderboard.files.disk import DiskStorage
from leaderboard.files.keeping import names_in_use
from leaderboard.files.models import Owner
from leaderboard.files.ownership import TEST_SETS, belongs_to_another, take_storage
from leaderboard.installation import reach_database, sole_migrator


@refusing_faults()
def restore_backup(given: Path, takes_over: bool, advance: Advance) -> Summary:
    path = _find_snapshot(given)
    with open_snapshot(path) as (snapshot, about), sole_migrator() as executor:
        migrations = [(app, name) for app, name in about["migrations"]]
        if not set(migrations).issubset(executor.loader.disk_migrations):
            template = "avboard %(version)s made this backup. Restore it with that version, or a later one."
            raise Refusal("bad_backup", template, version=about["version"])
        _require_empty()
        _migrate_to(executor, migrations)
        _take_storage(takes_over)
        summary = _restore_files(path, about["rows"], about["files"], advance)
        with transaction.atomic():
            _require_empty()
            for label, model in tables.models_at(migrations).items():
                if label in about["rows"]:
                    with snapshot.open(f"{label}.jsonl") as file:
                        tables.read_rows(model, file)
        call_command("migrate", verbosity=0)
    return summary


@refusing_faults()
def mend_files(given: Path, takes_over: bool, advance: Advance) -> Summary:
    """Puts back the files that are absent or damaged, except those that were deleted on purpose."""
    reach_database()
    if Owner._meta.db_table not in connection.introspection.table_names():
        raise Refusal("no_installation", "There is no installation here to mend. Leave out --files-only.")
    with open_snapshot(path := _find_snapshot(given)) as (_, about):
        _take_storage(takes_over)
        named = names_in_use()
        files = {
            name: file
            for name, file in about["files"].items()
            if name in named or name.startswith((TEST_SETS, ARCHITECTURES))
        }
        return _restore_files(path, {}, files, advance)


def _find_snapshot(given: Path) -> Path:
    path = given if given.is_file() else latest_snapshot(given)
    if not (path and (path.resolve().parents[1] / FILES).is_dir()):
        template = (
            "%(path)s is no finished backup, nor in one. Name the folder that `avboard backup` was given."
        )
        raise Refusal("bad_backup", template, path=quote(str(given)))
    return path


def _take_storage(takes_over: bool) -> None:
    if belongs_to_another() and not takes_over:
        raise Refusal(
            "wrong_storage",
            "The stored files here belong to another database. Give this one a new AVBOARD_DATA_DIR or "
            "AVBOARD_BUCKET or, if the other has stopped for good, add --take-over.",
        )
    take_storage()


def _restore_files(
    path: Path, rows: dict[str, int], files: dict[str, list[Any]], advance: Advance
) -> Summary:
    copy = partial(_restore_file, files_of(path.resolve().parents[1]), files)
    outcomes = dict(zip(files, each_file(copy, files, advance), strict=True))
    missing = [name for name, outcome in outcomes.items() if outcome is None]
    return Summary(path, rows, len(files) - len(missing), sum(map(bool, outcomes.values())), missing)


def _require_empty() -> None:
    present = connection.introspection.table_names()
    if any(model._meta.db_table in present and model.objects.exists() for model in (User, Challenge)):
        raise Refusal(
            "not_empty",
            "This installation has users or challenges, and a restore never overwrites them. "
            "Restore into a new one, or put back only lost files with --files-only.",
        )


def _migrate_to(executor: MigrationExecutor, migrations: list[tables.Migration]) -> None:
    """Forwards or backwards: this version may have made the empty tables already."""
    graph = executor.loader.graph
    for app, name in migrations:
        if not any(
            later.key in migrations and later.key[0] == app for later in graph.node_map[app, name].children
        ):
            call_command("migrate", app, name, verbosity=0)


def _restore_file(copies: DiskStorage, files: dict[str, list[Any]], name: str) -> bool | None:
    """Whether it had to be copied. None if it is absent or damaged."""
    if holds(default_storage, name, sha256 := files[name][0]):
        return False
    if not holds(copies, name, sha256):
        return None
    with copies.open(name) as file:
        default_storage.save(name, file)
    return True
