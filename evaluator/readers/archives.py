"""Reads the files of a folder, zip or tar in bounded memory. Nothing is extracted by its own path."""

import bz2
import gzip
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from errno import EINVAL
from functools import partial
from os import SEEK_END
from pathlib import Path
from typing import IO, Any, cast

from evaluator.limits import MEGABYTE, Limits
from evaluator.messages import Refusal, gettext_noop, quote

HEAD_BYTES = 512
BLOCK_BYTES = 8 * MEGABYTE
LONGEST_TAR_HEADER = 64 * 1024
LONGEST_PATH = 1024
ZIP_DIRECTORY_ENTRY = b"PK\x01\x02"
ZIP_DIRECTORY_BYTES_PER_FILE = 512
# macOS and Linux write UTF-8 names without saying so; Chinese Windows writes GB18030.
ZIP_NAME_ENCODINGS = ("utf-8", "gb18030", "cp437")
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
ARCHIVE_ERRORS = (
    EOFError,
    NotImplementedError,
    OverflowError,
    RecursionError,
    ValueError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
# A folder counts against the limit on files, and is then passed over like a hidden file.
FOLDER = ".folder"
_UNDECODED = re.compile("[\udc80-\udcff]")
LITTER = re.compile(r"(^|/)(\.|__MACOSX/|~\$)|(^|/)(Thumbs\.db|desktop\.ini)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Member:
    path: str
    size: int
    blocks: Callable[[], Iterable[bytes]] = tuple
    is_plain: bool = True

    def read(self) -> bytes:
        return b"".join(self.blocks())


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


def head_of(file: IO[bytes]) -> bytes:
    head = file.read(HEAD_BYTES)
    file.seek(0)
    return head


def decompressed(file: IO[bytes]) -> IO[bytes] | None:
    """A stream of the file's content, if it is compressed with gzip, bzip2 or xz."""
    head = head_of(file)
    return next((opener(file) for start, opener in DECOMPRESSORS.items() if re.match(start, head)), None)


def damaged(name: str) -> Refusal:
    template = gettext_noop("%(file)s is damaged or incomplete. Save or pack it again.")
    return Refusal("unreadable", template, file=quote(name))


def cannot_read(error: OSError, path: Path) -> Refusal:
    template = gettext_noop("Cannot read %(path)s: %(reason)s. Check the path.")
    return Refusal("unreadable", template, path=str(error.filename or path), reason=str(error.strerror))


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except ARCHIVE_ERRORS:
        raise damaged(name) from None
    except OSError as error:
        # bz2 reports bad data with no errno, and a bad offset is an invalid seek. The rest is our own disk.
        if error.errno in (None, EINVAL):
            raise damaged(name) from None
        raise


def screened(
    members: Iterable[Member], name: str, limits: Limits, litter: re.Pattern[str] = LITTER
) -> Iterator[Member]:
    """Refuses unsafe, repeated and excess members as they come, and passes over what systems leave behind."""
    seen: set[str] = set()
    size = 0
    for count, member in enumerate(members, 1):
        size += member.size
        limits.check_file_count(count)
        limits.check_unpacked_size(size)
        if litter.search(path := inner_path(member.path, name)):
            continue
        if not member.is_plain:
            raise leaves_folder(name, member.path)
        if path in seen:
            template = gettext_noop("%(file)s holds %(member)s twice. Pack the folder again.")
            raise Refusal("repeated_file", template, file=quote(name), member=quote(path))
        seen.add(path)
        yield member if path == member.path else Member(path, member.size, member.blocks)


def inner_path(path: str, name: str) -> str:
    if len(path) > LONGEST_PATH:
        raise damaged(name)
    if _UNDECODED.search(path):
        # Tars and folders from Chinese Windows have GB18030 names, which Python hands over undecoded.
        with suppress(UnicodeError):
            path = path.encode("utf-8", "surrogateescape").decode("gb18030")
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or re.match(r"([A-Za-z]:)?[/\\]", path):
        raise leaves_folder(name, path)
    return "/".join(parts)


def folder_members(folder: Path) -> Iterator[Member]:
    for path in folder.rglob("*"):
        if path.is_file():
            yield file_member(path, path.relative_to(folder).as_posix())


def file_member(path: Path, name: str) -> Member:
    def blocks() -> Iterator[bytes]:
        with refusing_damage(name), path.open("rb", buffering=0) as file:
            yield from _blocks(file, size)

    return Member(name, size := path.stat().st_size, blocks)


def stream_members(file: IO[bytes], name: str, limits: Limits) -> Iterator[Member] | None:
    """Of a zip or any tar, to be read in order. None for another kind of file."""
    if is_zip(head_of(file)):
        return zip_members(open_zip(file, name, limits), name)
    file = decompressed(file) or file
    return tar_members(file, name) if is_tar(head_of(file)) else None


def _blocks(file: IO[bytes], size: int) -> Iterator[bytes]:
    while size:
        if not (block := file.read(min(size, BLOCK_BYTES))):
            raise EOFError
        size -= len(block)
        yield block


def open_zip(file: IO[bytes], name: str, limits: Limits) -> zipfile.ZipFile:
    def check_directory(data: bytes) -> None:
        limits.check_file_count(data.count(ZIP_DIRECTORY_ENTRY))

    # zipfile loads the whole directory, and builds an object for each entry, before it can be asked its size.
    longest = min(file.seek(0, SEEK_END), MEGABYTE + limits.archive_files * ZIP_DIRECTORY_BYTES_PER_FILE)
    guarded = _Guarded(file, longest, check_directory)
    for encoding in ZIP_NAME_ENCODINGS:
        with suppress(UnicodeDecodeError):
            archive = zipfile.ZipFile(cast(IO[bytes], guarded), metadata_encoding=encoding)
            break
    else:
        raise damaged(name)
    archive.fp = file
    # A damaged length makes zipfile take the next entries for a comment.
    if any(ZIP_DIRECTORY_ENTRY in entry.comment for entry in archive.infolist()):
        raise damaged(name)
    # zipfile cannot bound what the other methods unpack in one step.
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if any(entry.flag_bits & 1 or entry.compress_type not in methods for entry in archive.infolist()):
        template = gettext_noop(
            "%(file)s has a password or unusual compression. Zip it with default settings."
        )
        raise Refusal("unsupported_zip", template, file=quote(name))
    return archive


def zip_members(archive: zipfile.ZipFile, name: str) -> Iterator[Member]:
    def read(entry: zipfile.ZipInfo) -> Iterator[bytes]:
        with refusing_damage(name), archive.open(entry) as file:
            yield from _blocks(file, entry.file_size)

    for entry in archive.infolist():
        if stat.S_ISLNK(entry.external_attr >> 16):
            yield Member(entry.filename, 0, is_plain=False)
        elif not entry.filename.endswith(("/", "\\")):
            yield Member(entry.filename, entry.file_size, partial(read, entry))


def tar_members(file: IO[bytes], name: str) -> Iterator[Member]:
    def read(offset: int, size: int) -> Iterator[bytes]:
        with refusing_damage(name):
            file.seek(offset)
            yield from _blocks(file, size)

    last_read = deque[bytes](maxlen=1)
    # tarfile reads an extended header whole, whatever size it claims, and keeps every entry.
    archive = tarfile.TarFile(fileobj=cast(IO[bytes], _Guarded(file, LONGEST_TAR_HEADER, last_read.append)))
    while entry := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]
        if entry.size < 0:
            raise damaged(name)
        if entry.isfile() and not entry.issparse():
            yield Member(entry.name, entry.size, partial(read, entry.offset_data, entry.size))
        elif entry.isdir():
            yield Member(FOLDER, 0)
        else:
            yield Member(entry.name, 0, is_plain=False)
    # tarfile ends quietly at a cut or damaged header, but a whole tar ends in zeros. Reading past them
    # also verifies a compressed one's checksum.
    if len(ending := last_read[0] + file.read(MEGABYTE)) < tarfile.BLOCKSIZE or any(ending):
        raise damaged(name)


def leaves_folder(name: str, path: str) -> Refusal:
    template = gettext_noop(
        "%(file)s holds %(member)s, which is a link or leaves the folder. Use plain files and relative paths."
    )
    return Refusal("unsafe_path", template, file=quote(name), member=quote(path))


class _Guarded:
    """A file that refuses to give more than so many bytes in one read."""

    def __init__(self, file: IO[bytes], most_bytes: int, inspect: Callable[[bytes], object] = len) -> None:
        self.file, self.most_bytes, self.inspect = file, most_bytes, inspect
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        data = self.file.read(self.most_bytes + 1 if size < 0 else min(size, self.most_bytes + 1))
        self.inspect(data)
        if len(data) > self.most_bytes:
            raise EOFError
        return data
