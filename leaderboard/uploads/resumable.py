"""The three steps of a resumable upload. Each can be repeated, from any process, with the same result."""

import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from typing import IO, Any

from django.core.files import File
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal, quote
from leaderboard.accounts.models import User
from leaderboard.challenges.assets import admit_asset, take_asset
from leaderboard.challenges.models import Asset, Track
from leaderboard.files.disk import FileOnDisk, sha256_of
from leaderboard.submissions.entries import Entry
from leaderboard.submissions.intake import accept, admit, empty_file, require_sandbox
from leaderboard.submissions.models import Submission
from leaderboard.teams.membership import lock_user
from leaderboard.uploads.expiry import make_room, promised_bytes
from leaderboard.uploads.incoming import BLOCK_BYTES, require_space, whole_body
from leaderboard.uploads.models import CHUNK_BYTES, Upload
from leaderboard.uploads.parts import locked_part, part_path

GRACE = timedelta(minutes=1)


def begin(
    user: User,
    track: Track,
    file_name: str,
    size: int,
    fingerprint: str,
    entry: Entry,
) -> tuple[Upload, bool]:
    """The user's unfinished upload of this very content, and whether it is new."""
    if not size:
        raise empty_file(file_name)
    track.check_size(size)
    entry = entry.checked(track, file_name)
    admit(user, track, timezone.now(), entry.trial)
    if entry.trial or entry.architecture or not track.takes_outputs:
        require_sandbox()
    return _find_or_begin(user, track, file_name, size, fingerprint, asdict(entry))


def begin_asset(
    user: User, file_name: str, size: int, fingerprint: str, kind: str, name: str
) -> tuple[Upload, bool]:
    if not size:
        raise empty_file(file_name)
    admit_asset(user, size)
    return _find_or_begin(user, None, file_name, size, fingerprint, {"kind": kind, "name": name})


@transaction.atomic
def _find_or_begin(
    user: User, track: Track | None, file_name: str, size: int, fingerprint: str, entry: dict[str, Any]
) -> tuple[Upload, bool]:
    identity: dict[str, Any] = {
        "track": track,
        "size": size,
        "fingerprint": fingerprint,
        "submission": None,
        "asset": None,
    }
    lock_user(user)  # Or simultaneous requests would each find room for one more.
    if not user.uploads.filter(**identity).exists():
        require_space(size + promised_bytes())
        make_room(user)
    return user.uploads.update_or_create(defaults={"file_name": file_name, "entry": entry}, **identity)


def add_chunk(upload: Upload, offset: int, checksum: str, length: int, read: Callable[[int], bytes]) -> None:
    if length > CHUNK_BYTES:
        raise _misplaced(upload)
    require_space(length)
    # The lock is taken once the chunk is here, so that a stalled connection cannot block its own retry.
    with whole_body(read, length) as chunk:
        if sha256_of(File(chunk)) != checksum:
            raise Refusal("bad_checksum", gettext_noop("The chunk fails its checksum. Send it again."))
        with locked_part(upload) as part:
            is_whole = 0 < length == min(CHUNK_BYTES, upload.size - offset)
            if offset % CHUNK_BYTES or offset > upload.received or not is_whole:
                raise _misplaced(upload)
            if offset == upload.received:
                _write(chunk, part, offset)
                upload.checksums.append(checksum)
                upload.arrived_at = timezone.now()
                upload.save(update_fields=["checksums", "arrived_at", "touched_at"])
            elif checksum != upload.checksums[offset // CHUNK_BYTES]:
                raise _file_changed(upload)


def finish(upload: Upload) -> tuple[Submission | Asset, bool]:
    """What the upload became, and whether it is new. After a refusal for quota, the bytes are kept."""

    def record(submission: Submission) -> None:
        upload.submission = submission
        upload.save(update_fields=["submission", "touched_at"])

    with locked_part(upload) as part:
        if upload.result:
            return upload.result, False
        if upload.received < upload.size:
            template = gettext_noop("Only %(received)s of %(size)s bytes have arrived. Send the rest first.")
            raise Refusal("upload_incomplete", template, received=upload.received, size=upload.size)
        if hashlib.sha256("".join(upload.checksums).encode()).hexdigest() != upload.fingerprint:
            upload.delete()
            raise _file_changed(upload)
        if not upload.track:
            upload.asset = take_asset(
                upload.user, path=part_path(upload), file_name=upload.file_name, **upload.entry
            )
            upload.save(update_fields=["asset", "touched_at"])
            return upload.asset, True
        # The request to submit takes a moment to follow the last chunk, which is what had to be in time.
        arrived_at = (
            upload.arrived_at if upload.arrived_at and timezone.now() - upload.arrived_at < GRACE else None
        )
        file, entry = FileOnDisk(part, upload.file_name), Entry(**upload.entry)
        return accept(upload.user, upload.track, file, entry, record, arrived_at), True


def _write(chunk: IO[bytes], part: IO[bytes], offset: int) -> None:
    chunk.seek(0)
    part.seek(offset)
    shutil.copyfileobj(chunk, part, BLOCK_BYTES)
    part.flush()
    os.fsync(part.fileno())


def _misplaced(upload: Upload) -> Refusal:
    return Refusal(
        "misplaced_chunk",
        gettext_noop(
            "The chunk has the wrong offset or length. Go on from offset %(offset)s, in chunks of "
            "%(bytes)s bytes; only the last may be shorter."
        ),
        offset=str(upload.received),
        bytes=str(CHUNK_BYTES),
    )


def _file_changed(upload: Upload) -> Refusal:
    template = gettext_noop("%(file)s is not the file that this upload began with. Submit it again.")
    return Refusal("file_changed", template, file=quote(upload.file_name))
