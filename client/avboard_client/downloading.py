"""Unpacks a track's inputs as they arrive."""

import os
import shutil
import tarfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, cast

from avboard_client.errors import Failure, Unreachable
from avboard_client.progress import Meter
from avboard_client.server import DOWNLOAD_BLOCK_BYTES

MANIFEST = "manifest.jsonl"
STAGING = "incomplete-download"
NOTHING_KEPT = "Nothing was kept. Run the same command again."


class Downloaded(NamedTuple):
    folder: str
    files: int
    size: int
    sample_submission: str | None


class _Arriving:
    """As much of a file as tarfile needs."""

    def __init__(self, blocks: Iterator[bytes], meter: Meter) -> None:
        self.blocks, self.meter = blocks, meter
        self.files = self.size = 0

    def read(self, _: int) -> bytes:
        block = next(self.blocks, b"")
        self.size += len(block)
        self.meter.show_arrived(self.files, self.size)
        return block


def download_into(folder: Path, blocks: Generator[bytes, None, None]) -> Downloaded:
    with _staged(folder) as staging, closing(blocks), Meter("Downloading") as meter:
        try:
            files, size = _unpack(_Arriving(blocks, meter), staging)
        except tarfile.TarError:
            raise Failure("cut_short", f"The download was cut short or damaged. {NOTHING_KEPT}") from None
        except Unreachable as failure:
            raise Failure(failure.code, f"{failure} {NOTHING_KEPT}") from None
    sample = next(folder.glob("sample_submission*"), None)
    return Downloaded(str(folder), files, size, str(sample) if sample else None)


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """Even a download that is killed leaves only a subfolder, whose name says what it is."""
    is_new, staging = not folder.exists(), folder / STAGING
    if staging.exists():
        raise Failure("exists", f"Another download is running, or was killed. If it was, delete {staging}.")
    if not is_new and (not folder.is_dir() or any(folder.iterdir())):
        raise Failure("exists", f"{folder} is not an empty folder. Name a new one.")
    staging.mkdir(parents=True)
    try:
        yield staging
        for path in sorted(staging.iterdir(), key=lambda path: path.name == MANIFEST):
            path.rename(folder / path.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _unpack(stream: _Arriving, folder: Path) -> tuple[int, int]:
    """Gives the number of files and their size."""
    size, last = 0, ""
    with tarfile.open(
        mode="r|", fileobj=cast(IO[bytes], stream), bufsize=DOWNLOAD_BLOCK_BYTES, encoding="utf-8"
    ) as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # Or memory would grow with each file.
            (path := folder / _plain_path(entry)).parent.mkdir(parents=True, exist_ok=True)
            # Where case is ignored, two names can be one file.
            with path.open("xb") as file:
                shutil.copyfileobj(cast(IO[bytes], archive.extractfile(entry)), file)
            stream.files += 1
            size, last = size + entry.size, entry.name
    # tarfile takes a stream that ends between two files for a whole one.
    if last != MANIFEST:
        raise tarfile.ReadError
    return stream.files, size


def _plain_path(entry: tarfile.TarInfo) -> Path:
    path, forbidden = Path(entry.name), "\0\\:" if os.name == "nt" else "\0\\"
    is_inside = path.parts and not path.anchor and ".." not in path.parts
    if not is_inside or not entry.isfile() or entry.issparse() or set(forbidden) & set(entry.name):
        detail = f"The download holds {entry.name!r}, which would not be a plain file inside the folder."
        raise Failure("unsafe_path", f"{detail} Nothing was kept. Tell the organizers.")
    return path
