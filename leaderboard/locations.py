"""Where an installation keeps its state, and where the package keeps what it ships."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from evaluator.messages import Refusal

PACKAGE = Path(__file__).resolve().parent


def shipped(folder: str) -> Path:
    """`templates` and `fixtures` lie inside the package in a wheel, and beside it in a checkout."""
    return PACKAGE / folder if (PACKAGE / folder).is_dir() else PACKAGE.parent / folder


def data_folder() -> Path:
    folder = Path(os.environ.get("AVBOARD_DATA_DIR") or user_data_path("avboard")).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.geteuid() == 0 and (files := folder / "files").exists() and (owner := files.stat().st_uid):
        template = (
            "The service could not read what root writes in %(path)s. Run it with: sudo -u '#%(owner)s'"
        )
        raise Refusal("data_folder", template, path=str(folder), owner=str(owner))
    return folder


def private_file(path: Path) -> Path:
    """Creates the file, if need be, for its owner alone: the data folder may be one that others can list."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


def stored_secret_key(folder: Path) -> str:
    with FileLock(folder / "secret-key.lock"):
        path = private_file(folder / "secret-key")
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
