"""Lists the files of a folder, zip or tar, each with the rate and length in its header."""

import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from avboard_client.errors import Failure
from avboard_client.headers import Header, read_header
from avboard_client.progress import Meter

Opener = Callable[[], IO[bytes]]

AUDIO_SUFFIXES = (".wav", ".flac")
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
ZIP_IS_ENCRYPTED = 0x1
ZIP_NAME_IS_UTF8 = 0x800
ARCHIVE_ERRORS = (
    EOFError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class ListedFile(NamedTuple):
    path: str
    rate: int | None
    frames: int | None


def folder_files(folder: Path) -> dict[str, Path]:
    """By their paths inside the folder, in order, and without the hidden ones."""
    found = {
        name_within(folder, path): path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    }
    return dict(sorted(found.items()))


def name_within(folder: Path, path: Path) -> str:
    return _decode_name(os.fsencode(path.relative_to(folder).as_posix()))


def is_audio(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


def is_zip(file: IO[bytes]) -> bool:
    """By its start: `zipfile.is_zipfile` would also take a tar whose last member is a zip."""
    start = file.read(4)
    file.seek(0)
    return start in ZIP_STARTS


def list_files(path: Path) -> list[ListedFile]:
    with Meter("Reading headers") as meter:
        if path.is_dir():
            return list(_in_folder(path, meter))
        with path.open("rb") as file:
            try:
                return list((_in_zip if is_zip(file) else _in_tar)(file, path, meter))
            except (*ARCHIVE_ERRORS, OSError):
                raise Failure(
                    "unreadable",
                    f'"{path.name}" is not a zip or tar archive, or is damaged or incomplete. '
                    "This track takes a file of audio for each id: give their folder, or pack it again.",
                ) from None


def unchecked(files: list[ListedFile]) -> list[str]:
    """A notice, if the check could not cover some of the audio."""
    is_litter = re.compile(r"(^|[/\\])(\.[^/\\]|__MACOSX)").search
    paths = [f.path for f in files if f.frames is None and is_audio(f.path) and not is_litter(f.path)]
    if not paths:
        return []
    return [
        f'Some headers give no length ({len(paths):,}), such as that of "{paths[0]}". '
        "The server checks those files after the upload."
    ]


def _in_folder(folder: Path, meter: Meter) -> Iterator[ListedFile]:
    files = folder_files(folder)
    for count, (name, path) in enumerate(files.items(), 1):
        yield _listed(name, path.stat().st_size, cast(Opener, partial(path.open, "rb")))
        meter.show_count(count, len(files))


def _in_zip(file: IO[bytes], path: Path, meter: Meter) -> Iterator[ListedFile]:
    archive = zipfile.ZipFile(file)
    for count, entry in enumerate(entries := archive.infolist(), 1):
        name = entry.filename
        if not entry.flag_bits & ZIP_NAME_IS_UTF8:
            with suppress(UnicodeEncodeError):  # Python has already read a Unicode name from an extra field.
                name = _decode_name(name.encode("cp437"))
        if entry.flag_bits & ZIP_IS_ENCRYPTED or entry.compress_type not in ZIP_METHODS:
            detail = f'"{path.name}" has a password or unusual compression. Zip it with default settings.'
            raise Failure("unsupported_zip", detail)
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise _link(path, name)
        if not name.endswith(("/", "\\")):
            yield _listed(name, entry.file_size, partial(archive.open, entry))
        meter.show_count(count, len(entries))


def _in_tar(file: IO[bytes], path: Path, meter: Meter) -> Iterator[ListedFile]:
    size = path.stat().st_size
    with tarfile.open(fileobj=file, encoding="utf-8") as archive:
        for entry in archive:
            name = _decode_name(entry.name.encode(errors="surrogateescape"))
            if entry.isfile():
                yield _listed(name, entry.size, cast(Opener, partial(archive.extractfile, entry)))
            elif not entry.isdir():
                raise _link(path, name)
            meter.show_bytes(file.tell(), size)


def _listed(name: str, size: int, open_file: Opener) -> ListedFile:
    if not is_audio(name):
        return ListedFile(name, *Header())
    with open_file() as file:
        return ListedFile(name, *read_header(file, size))


def _decode_name(name: bytes) -> str:
    """Chinese Windows writes GB18030."""
    for encoding in ("utf-8", "gb18030"):
        with suppress(UnicodeDecodeError):
            return name.decode(encoding)
    return name.decode("cp437")


def _link(archive: Path, name: str) -> Failure:
    detail = f'"{archive.name}" holds {name!r}, which is a link. Pack plain files, or give the folder itself.'
    return Failure("unsafe_path", detail)
