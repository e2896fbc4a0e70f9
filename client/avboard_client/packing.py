"""What travels for a path: the file itself, or a folder as an archive."""

import tarfile
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol
from zipfile import ZIP_DEFLATED, ZipFile

from avboard_client.bundles import bundle_files, bundle_root
from avboard_client.listing import folder_files, is_audio

END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)
COPY_BYTES = 8 * 2**20


class Content(Protocol):
    size: int

    def read(self, offset: int, length: int) -> bytes: ...


class WholeFile:
    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size

    def read(self, offset: int, length: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(offset)
            return file.read(length)


class StreamedTar:
    """Reads as a tar of the files, with no copy on disk.

    It holds no times or owners, so the same files always give the same bytes, and an upload can resume.
    """

    def __init__(self, files: Mapping[str, Path]) -> None:
        self.members = [(name, WholeFile(path)) for name, path in files.items()]
        lengths = (len(_tar_header(name, file.size)) + _padded(file.size) for name, file in self.members)
        self.starts = list(accumulate(lengths, initial=0))
        self.size = self.starts[-1] + len(END_OF_TAR)

    def read(self, offset: int, length: int) -> bytes:
        pieces, end = [], min(offset + length, self.size)
        while offset < end:
            pieces.append(self._piece(offset, end - offset))
            offset += len(pieces[-1])
        return b"".join(pieces)

    def _piece(self, offset: int, most: int) -> bytes:
        index = bisect_right(self.starts, offset) - 1
        position = offset - self.starts[index]
        if index == len(self.members):
            return END_OF_TAR[position : position + most]
        name, file = self.members[index]
        header = _tar_header(name, file.size)
        if position < len(header):
            return header[position : position + most]
        position -= len(header)
        length = min(most, _padded(file.size) - position)
        return file.read(position, length).ljust(length, b"\0")


class AudioFolder(StreamedTar):
    def __init__(self, folder: Path) -> None:
        super().__init__({name: path for name, path in folder_files(folder).items() if is_audio(name)})


def name_of(path: Path) -> str:
    return (path.resolve().name if path.is_dir() else path.name).encode(errors="replace").decode()


def audio_content(path: Path) -> Content:
    return AudioFolder(path) if path.is_dir() else WholeFile(path)


def model_content(path: Path) -> Content:
    return StreamedTar(bundle_files(bundle_root(path) or path)) if path.is_dir() else WholeFile(path)


def write_bundle(folder: Path, output: Path) -> int:
    """Gives the size. `output` may lie in the folder, and is then left out of itself."""
    itself = output.resolve()
    tar = StreamedTar({name: path for name, path in bundle_files(folder).items() if path.resolve() != itself})
    with output.open("wb") as file:
        file.writelines(tar.read(offset, COPY_BYTES) for offset in range(0, tar.size, COPY_BYTES))
    return tar.size


@contextmanager
def transcripts_file(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    with TemporaryDirectory() as scratch:
        packed = Path(scratch, "upload.zip")
        with ZipFile(packed, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name, member in folder_files(path).items():
                archive.write(member, name)
        yield packed


def _tar_header(name: str, size: int) -> bytes:
    entry = tarfile.TarInfo(name)
    entry.size = size
    return entry.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _padded(size: int) -> int:
    return size + -size % tarfile.BLOCKSIZE
