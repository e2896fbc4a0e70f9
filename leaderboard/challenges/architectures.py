"""Keeps a track's architectures, which are bundles without weights, in storage under their hash."""

import hashlib
import tarfile
from pathlib import Path
from tempfile import TemporaryFile

from django.core.files import File
from django.core.files.storage import default_storage

from evaluator.checkpoints.bundles import Bundle
from leaderboard.files.copies import on_disk

ARCHITECTURES = "architectures"


def freeze_architecture(bundle: Bundle) -> str:
    def timeless(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    with TemporaryFile(dir=bundle.folder.parent) as packed:
        with tarfile.TarFile(fileobj=packed, mode="w") as archive:
            archive.add(bundle.folder, "bundle", filter=timeless)
        packed.seek(0)
        sha256 = hashlib.file_digest(packed, "sha256").hexdigest()
        if not default_storage.exists(_stored(sha256)):
            default_storage.save(_stored(sha256), File(packed))
    return sha256


def architecture_path(sha256: str, scratch: Path) -> Path:
    return on_disk(_stored(sha256), scratch)


def _stored(sha256: str) -> str:
    return f"{ARCHITECTURES}/{sha256}.tar"
