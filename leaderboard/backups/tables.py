"""Writes and reads tables as JSON Lines, which mean the same to SQLite and Postgres."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

Migration = tuple[str, str]

# Django makes the first two again. The others describe what was going on, not what is kept.
LEFT_OUT = {"auth", "contenttypes", "sessions", "files", "uploads", "submissions.worker", "monitoring"}
# A row can hold a run's log, or a shard's results.
ROWS_AT_ONCE = 200


def models_at(migrations: Iterable[Migration]) -> dict[str, type[Model]]:
    """As they were then, so that a later version can still read a backup."""
    apps = MigrationLoader(None).project_state(list(migrations)).apps
    return {
        model._meta.label_lower: model
        for model in apps.get_models(include_auto_created=True)
        if LEFT_OUT.isdisjoint((model._meta.app_label, model._meta.label_lower))
    }


@contextmanager
def one_moment() -> Iterator[None]:
    """Every query inside sees the same state, and no writer waits.

    On SQLite, `atomic` would stop them all.
    """
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def write_rows(model: type[Model], file: IO[bytes]) -> int:
    count = 0
    for row in model._base_manager.order_by("pk").values().iterator(ROWS_AT_ONCE):
        file.write(json.dumps(row, default=_as_text).encode() + b"\n")
        count += 1
    return count


def read_rows(model: type[Model], file: IO[bytes]) -> None:
    fields: dict[str, Any] = {field.attname: field for field in model._meta.concrete_fields}
    for field in fields.values():
        field.auto_now = field.auto_now_add = False
    while lines := list(islice(file, ROWS_AT_ONCE)):
        model._base_manager.bulk_create(
            model(**{name: fields[name].to_python(value) for name, value in json.loads(line).items()})
            for line in lines
        )
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), [model]):
            cursor.execute(statement)


def _as_text(value: object) -> str:
    """Django's own encoder drops microseconds, which order the entries that tie."""
    return b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)
