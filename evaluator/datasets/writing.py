"""Makes a new folder wholly or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree

import orjson
from filelock import FileLock, Timeout

from evaluator.messages import Refusal, gettext_noop
from evaluator.testset import MANIFEST_NAME, Utterance

# A manifest has this name until its folder is whole, so that an interrupted run leaves no test set.
UNFINISHED_MANIFEST = "manifest.unfinished"


@contextmanager
def new_folder(target: Path, resumable: bool = False) -> Iterator[Path]:
    """Gives `TARGET.unfinished` to fill, which becomes the target if the block ends well.

    A resumable run finds there what an interrupted one left. The target may be an empty folder, but no more.
    """
    _require_free(target := target.resolve())
    work = target.with_name(f"{target.name}.unfinished")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        (lock := FileLock(f"{work}.lock")).acquire(blocking=False)
    except Timeout:
        raise Refusal(
            "target_busy", gettext_noop("Another run is making %(path)s."), path=str(target)
        ) from None
    except OSError as error:
        template = gettext_noop("Cannot write %(path)s: %(reason)s. Check the path.")
        raise Refusal("unwritable", template, path=str(target), reason=str(error.strerror)) from None
    try:
        if not resumable:
            rmtree(work, ignore_errors=True)
        work.mkdir(exist_ok=True)
        yield work
        _require_free(target)
        work.replace(target)
        for manifest in (*target.glob(UNFINISHED_MANIFEST), *target.glob(f"*/{UNFINISHED_MANIFEST}")):
            manifest.replace(manifest.with_name(MANIFEST_NAME))
    finally:
        if not resumable:
            rmtree(work, ignore_errors=True)
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def write_manifest(folder: Path, utterances: Iterable[Utterance]) -> None:
    """Into the folder that `new_folder` gave, or into one just inside it."""
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    folder.mkdir(exist_ok=True)
    with (folder / UNFINISHED_MANIFEST).open("wb") as file:
        file.writelines(orjson.dumps(utterance, option=options) for utterance in utterances)
        file.flush()
        os.fsync(file.fileno())


def _require_free(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        template = gettext_noop(
            "%(path)s exists, and is never overwritten. Choose another place, or remove it."
        )
        raise Refusal("target_exists", template, path=str(target))
