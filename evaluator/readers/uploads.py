"""Opens submitted transcripts (a file, a folder or an archive) as the files in it, in memory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from evaluator.limits import Limits
from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers import archives
from evaluator.readers.archives import Member

XLSX_MEMBER = "xl/workbook.xml"
# Zips that are one document: Excel, Word, OpenDocument, and Numbers or Pages.
DOCUMENT_MEMBERS = frozenset(
    (XLSX_MEMBER, "word/document.xml", "META-INF/manifest.xml", "Index/Document.iwa")
)
MEDIA_SUFFIXES = "wav|flac|mp3|ogg|opus|m4a|aac|sph|pcm|mp4|mpg|mpeg|avi|mov|mkv|webm|npy|npz|pt"
_BYSTANDER = re.compile(rf"\.({MEDIA_SUFFIXES}|srt|vtt|md|log)$", re.IGNORECASE)


@dataclass(frozen=True)
class Upload:
    name: str
    files: dict[str, bytes]
    is_one_file: bool


def open_path(path: Path, name: str, limits: Limits) -> Upload:
    if path.is_dir():
        return _collect(archives.folder_members(path), name, limits)
    limits.check_transcript_size(path.stat().st_size)
    with path.open("rb") as file:
        return open_bytes(file.read(limits.upload_bytes(takes_audio=False) + 1), name, limits)


def open_bytes(data: bytes, name: str, limits: Limits) -> Upload:
    limits.check_transcript_size(len(data))
    with archives.refusing_damage(name):
        if stream := archives.decompressed(BytesIO(data)):
            data = stream.read(limits.upload_bytes(takes_audio=False) + 1)
            limits.check_transcript_size(len(data))
        if archives.is_tar(data):
            return _collect(archives.tar_members(BytesIO(data), name), name, limits)
        if archives.is_zip(data):
            archive = archives.open_zip(BytesIO(data), name, limits)
            if DOCUMENT_MEMBERS.isdisjoint(archive.namelist()):
                return _collect(archives.zip_members(archive, name), name, limits)
    return Upload(name, {name: data}, is_one_file=True)


def _collect(members: Iterable[Member], name: str, limits: Limits) -> Upload:
    wanted = {m.path: m for m in archives.screened(members, name, limits) if not _BYSTANDER.search(m.path)}
    limits.check_transcript_size(sum(member.size for member in wanted.values()))
    if not wanted:
        template = gettext_noop("%(file)s holds no transcript files. Send what your recogniser wrote.")
        raise Refusal("empty_file", template, file=quote(name))
    return Upload(name, {path: wanted[path].read() for path in sorted(wanted)}, is_one_file=False)
