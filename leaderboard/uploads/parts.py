"""The file that holds what has arrived of an upload. Its lock also guards the upload's row."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from uuid import UUID

from django.http import Http404
from django.utils.translation import gettext

from leaderboard.accounts.models import User
from leaderboard.uploads.incoming import incoming_folder
from leaderboard.uploads.models import UNFINISHED_UPLOAD, Upload


def find_upload(user: User, id_: UUID) -> Upload:
    if upload := user.uploads.filter(id=id_).first():
        return upload
    raise _gone()


def part_path(upload: Upload) -> Path:
    return incoming_folder() / upload.id.hex


@contextmanager
def locked_part(upload: Upload, wait: bool = True) -> Iterator[IO[bytes]]:
    """Also brings `upload` up to date. Without `wait`, raises BlockingIOError if the upload is in use."""
    path = part_path(upload)
    with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o600)) as part:
        fcntl.flock(part, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            _refresh(upload, part)
            yield part
        finally:
            if not Upload.objects.filter(UNFINISHED_UPLOAD, id=path.name).exists():
                path.unlink(missing_ok=True)


def discard(upload: Upload, wait: bool = True) -> None:
    with locked_part(upload, wait):
        upload.delete()


def _refresh(upload: Upload, part: IO[bytes]) -> None:
    try:
        upload.refresh_from_db()
    except Upload.DoesNotExist:
        raise _gone() from None
    # Such as after a restore from a backup that left the unfinished files out.
    if not upload.result and os.fstat(part.fileno()).st_size < upload.received:
        upload.checksums = []
        upload.save(update_fields=["checksums"])


def _gone() -> Http404:
    return Http404(gettext("There is no such upload. It may have expired. Submit the file again."))
