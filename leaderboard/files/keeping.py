"""Stores and deletes uploads and outputs, so that a crash leaves no file without its row, nor the reverse."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from secrets import token_hex

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import Error, transaction
from django.db.models import QuerySet
from django.db.models.fields.files import FieldFile
from django.db.models.functions import Now

from leaderboard.files.models import Hold, LooseFile
from leaderboard.files.ownership import owns_storage
from leaderboard.submissions.models import Run, Submission

# Far longer than storing a file and committing its row can take.
CLAIMED_WITHIN = timedelta(days=1)
HELD_FOR = timedelta(hours=1)
DELETED_AT_ONCE = 500


def store(folder: str, content: File[bytes], sha256: str) -> str:
    """Call outside a transaction, and then commit a row that has the name."""
    loose = LooseFile.objects.create(name=f"{folder}/{token_hex(8)}-{sha256}", due_at=Now() + CLAIMED_WITHIN)
    return default_storage.save(loose.name, content)


def let_go(name: str) -> None:
    """Deletes the file once the transaction is committed, if no row names it."""
    loose = LooseFile.objects.create(name=name, due_at=Now())
    # Not a partial: Django logs a failure under the function's name.
    transaction.on_commit(lambda: _delete(LooseFile.objects.filter(id=loose.id)), robust=True)


def discard_on_commit(stored: FieldFile) -> None:
    """Empties the field now, and deletes its file once that is committed."""
    if stored:
        type(stored.instance)._base_manager.filter(pk=stored.instance.pk).update(**{stored.field.name: ""})
        let_go(str(stored.name))


def delete_loose_files() -> None:
    _delete(LooseFile.objects.filter(due_at__lte=Now()))


@contextmanager
def holding_deletions() -> Iterator[Callable[[], object]]:
    """Gives a function that renews the hold. That of a killed process lapses."""
    hold = Hold.objects.filter(id=Hold.objects.create(until=Now() + HELD_FOR).id)
    try:
        yield lambda: hold.update(until=Now() + HELD_FOR)
    finally:
        with suppress(Error):
            hold.delete()


def names_in_use(among: list[str] | None = None) -> set[str]:
    found: set[str] = set()
    for model, field in ((Submission, "file"), (Run, "outputs")):
        rows = model._base_manager.filter(**({} if among is None else {f"{field}__in": among}))
        found.update(rows.values_list(field, flat=True))
    return found - {""}


def _delete(due: QuerySet[LooseFile]) -> None:
    if not (names := dict(due.values_list("id", "name")[:DELETED_AT_ONCE])):
        return
    in_use = names_in_use(list(names.values()))
    # Asked last: a backup that begins after this finds no row for these files either.
    if Hold.objects.filter(until__gt=Now()).exists() or not owns_storage():
        return
    for name in set(names.values()) - in_use:
        default_storage.delete(name)
    LooseFile.objects.filter(id__in=names).delete()
