"""Opens submitted audio (a folder, a zip or a tar) where it lies, to be read a file at a time."""

import os
import shutil
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from errno import EINVAL, ENOSPC
from io import RawIOBase
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, cast

from evaluator.limits import MEGABYTE, Limits
from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers import archives
from evaluator.readers.archives import Member

AUDIO_SUFFIXES = (".wav", ".flac")
# Unpacking leaves this much of the disk, which the database may share.
SPARED_BYTES = 512 * MEGABYTE
LONGEST_SECONDS_WITHOUT_REFERENCE = 600
# Enough for 192 kHz stereo, or eight channels at 48 kHz.
MOST_SAMPLES_A_SECOND = 384_000
MOST_BYTES_A_SECOND = 4 * MOST_SAMPLES_A_SECOND
# Speech shrinks about 10 times at most, as 16-bit values in two equal channels of float64.
MOST_SHRINKAGE = 30
BYTES_AT_ANY_SHRINKAGE = 256 * MEGABYTE


@dataclass(frozen=True)
class AudioUpload:
    name: str
    members: list[Member]


@contextmanager
def open_audio(path: Path, name: str, limits: Limits, scratch: Path) -> Iterator[AudioUpload]:
    """A compressed tar can only be read from its start, so it is unpacked into `scratch`, once."""
    if path.is_dir():
        yield AudioUpload(name, list(archives.screened(archives.folder_members(path), name, limits)))
        return
    limits.check_upload(size := path.stat().st_size, takes_audio=True)
    with path.open("rb") as file, archives.refusing_damage(name):
        if (stream := archives.decompressed(file)) and not (path := scratch / "unpacked.tar").exists():
            if not archives.is_tar(archives.head_of(stream)):
                raise _not_an_archive(name, is_empty=False)
            members = archives.screened(archives.tar_members(stream, name), name, limits)
            _unpack(_bounded(members, size, name), stream, path)

    with path.open("rb") as file:
        with archives.refusing_damage(name):
            found = archives.stream_members(cast(IO[bytes], _PositionalFile(file.fileno())), name, limits)
            if found is None and not stream:
                raise _not_an_archive(name, is_empty=not size)
            upload = AudioUpload(name, list(archives.screened(found or (), name, limits)))
        yield upload


def is_audio(path: str) -> bool:
    return path.lower().endswith(AUDIO_SUFFIXES)


def check_size(member: Member, longest_seconds: float) -> None:
    if member.size > MEGABYTE + longest_seconds * MOST_BYTES_A_SECOND:
        template = gettext_noop(
            "%(file)s is far larger than its utterance allows. Send mono audio of its length."
        )
        raise Refusal("wrong_length", template, file=quote(member.path))


def require_room(place: Path, size: int) -> None:
    if shutil.disk_usage(place).free < size + SPARED_BYTES:
        raise OSError(ENOSPC, os.strerror(ENOSPC), str(place))


def _not_an_archive(name: str, is_empty: bool) -> Refusal:
    if is_empty:
        template = gettext_noop(
            "%(file)s is empty. Send a zip or tar with a .wav or .flac for each utterance."
        )
        return Refusal("empty_file", template, file=quote(name))
    template = gettext_noop("%(file)s is not a zip or tar. Send one with a .wav or .flac for each utterance.")
    return Refusal("not_an_archive", template, file=quote(name))


def _bounded(members: Iterable[Member], packed_size: int, name: str) -> Iterator[Member]:
    """Lengths are checked only after unpacking, so a small upload must not be able to fill the disk first."""
    size = 0
    for member in members:
        if is_audio(member.path):
            # Its utterance is not known yet. These bytes would hold four hours at 16 kHz.
            check_size(member, LONGEST_SECONDS_WITHOUT_REFERENCE)
        size += member.size
        if size > max(BYTES_AT_ANY_SHRINKAGE, MOST_SHRINKAGE * packed_size):
            template = gettext_noop(
                "%(file)s unpacks to over %(times)s times its size, which speech never does. "
                "Check that your outputs are not silent, or send a zip."
            )
            raise Refusal("too_large", template, file=quote(name), times=MOST_SHRINKAGE)
        yield member


def _unpack(members: Iterable[Member], stream: IO[bytes], target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=target.parent) as partial:
        with tarfile.TarFile(fileobj=partial, mode="w", format=tarfile.GNU_FORMAT) as plain:
            _copy(members, stream, plain)
        partial.flush()
        with suppress(FileExistsError):
            target.hardlink_to(partial.name)


def _copy(members: Iterable[Member], stream: IO[bytes], plain: tarfile.TarFile) -> None:
    """The stream stands at a member's first byte when the member is listed."""
    for member in members:
        entry = tarfile.TarInfo(member.path)
        entry.size = member.size if is_audio(member.path) else 0
        require_room(Path(str(plain.name)), entry.size)
        plain.addfile(entry, stream)


class _PositionalFile(RawIOBase):
    """Forked processes share a descriptor's position, so this keeps one of its own."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.position, self.size = descriptor, 0, os.fstat(descriptor).st_size

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.size}[whence]
        if position < 0:
            raise OSError(EINVAL, os.strerror(EINVAL))
        self.position = position
        return position

    def read(self, size: int = -1) -> bytes:
        data = os.pread(self.descriptor, min(size, max(0, self.size - self.position)), self.position)
        self.position += len(data)
        return data
