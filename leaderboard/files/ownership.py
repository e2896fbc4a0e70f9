"""Ties the stored files to one database, so that no other can use them or delete them."""

from contextlib import suppress

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from evaluator.messages import Refusal
from leaderboard.challenges.models import Asset, FrozenTestSet
from leaderboard.files.copies import stored_under
from leaderboard.files.models import Owner

MARK = "owner"
TEST_SETS = "test-sets"


def owns_storage() -> bool:
    """An installation with no test set yet takes storage that has none."""
    if (mark := _mark()) == _token():
        return True
    if FrozenTestSet.objects.exists() or Asset.objects.exists() or (mark and stored_under(TEST_SETS)):
        return False
    take_storage()
    return True


def belongs_to_another() -> bool:
    return _mark() not in (None, _token()) and bool(stored_under(TEST_SETS))


def take_storage() -> None:
    default_storage.save(MARK, ContentFile(_token().encode()))


def require_own_storage() -> None:
    if owns_storage():
        return
    if belongs_to_another():
        cause = "The stored files belong to another database. A new one needs a new data folder or bucket."
    else:
        cause = (
            "This database's files are not here. If they are lost, run: avboard restore --files-only BACKUP"
        )
    raise Refusal(
        "wrong_storage",
        "Check that DATABASE_URL, AVBOARD_BUCKET and AVBOARD_DATA_DIR are as the service has them. %(cause)s",
        cause=cause,
    )


def _token() -> str:
    return Owner.objects.get_or_create(id=1)[0].token.hex


def _mark() -> str | None:
    with suppress(FileNotFoundError), default_storage.open(MARK) as file:
        return str(file.read().decode())
    return None
