"""Makes an installation ready for use. Every command that needs the database starts here."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import django
from django.conf import settings
from django.core.management import call_command
from django.db import NotSupportedError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils.translation import gettext_noop
from filelock import FileLock

from evaluator.messages import Refusal
from leaderboard.addresses import check_addresses
from leaderboard.refusals import Unavailable


def load_django() -> None:
    check_addresses()
    os.environ["DJANGO_SETTINGS_MODULE"] = "leaderboard.settings"
    # Importing makes only objects that stay, and the collector would walk them over and over.
    gc.disable()
    try:
        django.setup()
    except OSError as error:
        raise Refusal(
            "data_folder",
            gettext_noop(
                "Cannot use %(path)s: %(reason)s. Set AVBOARD_DATA_DIR to a folder that you can write."
            ),
            path=str(error.filename),
            reason=str(error.strerror),
        ) from None
    finally:
        gc.freeze()
        gc.enable()


def prepare() -> None:
    load_django()
    with sole_migrator() as executor:
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0)
        from leaderboard.files.ownership import require_own_storage

        # Boards can be served while the bucket is away.
        with suppress(Unavailable):
            require_own_storage()


@contextmanager
def sole_migrator() -> Iterator[MigrationExecutor]:
    reach_database()
    with FileLock(settings.DATA_DIR / "migrate.lock"), _across_machines():
        yield migrator()


def migrator() -> MigrationExecutor:
    """Refuses a database that this version cannot use."""
    executor = MigrationExecutor(connection)
    applied, known = executor.loader.applied_migrations.keys(), executor.loader.disk_migrations.keys()
    if {app for app, _ in applied - known} & {app for app, _ in known}:
        raise Refusal("database", "The database is a newer avboard's. Upgrade this machine to that version.")
    if connection.vendor == "postgresql" and not applied:
        _require_fit_for_tables()
    return executor


def _require_fit_for_tables() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT current_setting('server_encoding') = 'UTF8' "
            "AND has_schema_privilege(current_schema(), 'CREATE')"
        )
        if not cursor.fetchone()[0]:
            raise Refusal(
                "database",
                "The database must be in UTF-8, and let this user create tables. Make one with: "
                "createdb --owner USER --encoding UTF8 --template template0 NAME",
            )


def reach_database() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise Refusal(
            "database",
            gettext_noop(
                "Cannot reach the database: %(reason)s. Check DATABASE_URL, and that it is running."
            ),
            reason=str(error).strip().splitlines()[0],
        ) from None
    except NotSupportedError as error:
        raise Refusal("database", "%(reason)s", reason=str(error)) from None


@contextmanager
def _across_machines() -> Iterator[None]:
    """Postgres drops the lock with the connection."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(hashtext('avboard migrations'))")
    try:
        yield
    finally:
        connection.close()
