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
    Summary,
    files_of,
    latest_snapshot,
    open_snapshot,
    refusing_disk_faults,
)
from leaderboard.challenges.models import Challenge
from leaderboard.files.copies import Advance, each_file
from leaderboard.files.disk import DiskStorage, sha256_of
from leaderboard.installation import sole_migrator


@refusing_disk_faults()
def restore_backup(given: Path, advance: Advance) -> Summary:
    if not (path := given if given.is_file() else latest_snapshot(given)):
        template = "%(path)s holds no finished backup. Name the folder that `avboard backup` was given."
        raise Refusal("bad_backup", template, path=quote(str(given)))
    with open_snapshot(path) as (snapshot, about), sole_migrator() as executor:
        migrations = [(app, name) for app, name in about["migrations"]]
        if not set(migrations).issubset(executor.loader.disk_migrations):
            template = "avboard %(version)s made this backup. Restore it with that version, or a later one."
            raise Refusal("bad_backup", template, version=about["version"])
        _require_empty()
        copy = partial(_restore_file, files_of(path.resolve().parents[1]), about["files"])
        outcomes = dict(zip(about["files"], each_file(copy, about["files"], advance), strict=True))
        _migrate_to(executor, migrations)
        with transaction.atomic():
            _require_empty()
            for label, model in tables.models_at(migrations).items():
                if label in about["rows"]:
                    with snapshot.open(f"{label}.jsonl") as file:
                        tables.read_rows(model, file)
        call_command("migrate", verbosity=0)
    missing = [name for name, outcome in outcomes.items() if outcome is None]
    return Summary(
        path, about["rows"], len(outcomes) - len(missing), sum(map(bool, outcomes.values())), missing
    )


def _require_empty() -> None:
    present = connection.introspection.table_names()
    if any(model._meta.db_table in present and model.objects.exists() for model in (User, Challenge)):
        raise Refusal(
            "not_empty",
            "This installation has users or challenges, and a restore never overwrites them. "
            "Give it a new AVBOARD_DATA_DIR or DATABASE_URL.",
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
    sha256, size = files[name]
    if default_storage.exists(name) and default_storage.size(name) == size:
        return False
    if not copies.exists(name):
        return None
    with copies.open(name) as file:
        if sha256_of(file) != sha256:
            return None
        default_storage.save(name, file)
    return True
