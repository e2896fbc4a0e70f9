"""Makes a new folder or file wholly or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from secrets import token_hex
from shutil import rmtree
from typing import Any

import orjson
import soundfile
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from evaluator.messages import Refusal, gettext_noop
from evaluator.testset import MANIFEST_NAME, Utterance

# A manifest has this name until its folder is whole, so that an interrupted run leaves no test set.
UNFINISHED_MANIFEST = "manifest.unfinished"
# Names the command that can resume an unfinished folder.
OWNER_NAME = "resumed-by"


@contextmanager
def new_folder(target: Path, resumed_by: str = "") -> Iterator[Path]:
    """Gives `TARGET.unfinished` to fill, which becomes the target if the block ends well.

    The command `resumed_by` finds there what its interrupted run left. The target may be an empty folder.
    """
    with refusing_disk_errors(target):
        _require_free(target := target.resolve())
        work = target.with_name(f"{target.name}.unfinished")
        with _locked(work, target), _claimed(work, resumed_by):
            yield work
            _require_free(target)
            work.replace(target)
            (target / OWNER_NAME).unlink(missing_ok=True)
            for manifest in (*target.glob(UNFINISHED_MANIFEST), *target.glob(f"*/{UNFINISHED_MANIFEST}")):
                manifest.replace(manifest.with_name(MANIFEST_NAME))


@contextmanager
def _locked(work: Path, target: Path) -> Iterator[None]:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        (lock := FileLock(f"{work}.lock")).acquire(blocking=False)
    except Timeout:
        raise Refusal(
            "target_busy", gettext_noop("Another run is making %(path)s."), path=str(target)
        ) from None
    try:
        yield
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


@contextmanager
def _claimed(work: Path, command: str) -> Iterator[None]:
    """No command takes over another's files, or removes hours of work that can be resumed."""
    mark = work / OWNER_NAME
    if not (owner := mark.read_text("utf-8") if mark.exists() else ""):
        rmtree(work, ignore_errors=True)
        work.mkdir()
        mark.write_text(command, "utf-8")
    elif owner != command:
        template = "%(path)s is the work of `avboard %(owner)s`. Resume that, or remove the folder."
        raise Refusal("other_work", template, path=str(work), owner=owner)
    try:
        yield
    finally:
        if not command or list(work.glob("*")) == [mark]:
            rmtree(work, ignore_errors=True)


@contextmanager
def refusing_disk_errors(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = ": ".join(map(str, filter(None, (error.strerror or error, error.filename))))
        template = "Cannot make %(path)s. %(reason)s."
        raise Refusal("unwritable", template, path=str(target), reason=reason) from None


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Gives a hidden file to write, which takes the name only once it is complete."""
    partial = path.with_name(f".{token_hex(8)}{path.suffix}")
    with refusing_disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(data)


def write_sound(path: Path, samples: NDArray[Any], rate: int, subtype: str = "PCM_16") -> None:
    # By way of memory, since libsndfile does not say that a disk is full.
    soundfile.write(sound := BytesIO(), samples, rate, subtype, format=path.suffix[1:])
    write_whole(path, sound.getvalue())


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
