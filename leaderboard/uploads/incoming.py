"""Writes request bodies to disk, where there is room for them."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core.files import File
from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.utils.translation import gettext_noop

from evaluator.limits import MEGABYTE
from evaluator.messages import Refusal
from leaderboard.files.disk import DiskStorage, FileOnDisk

BLOCK_BYTES = 2**18


def incoming_folder() -> Path:
    return DiskStorage().incoming_folder()


def free_bytes() -> int:
    """Above the floor, which keeps room for the database and for scoring what was accepted."""
    return shutil.disk_usage(incoming_folder()).free - int(settings.MIN_FREE_MB) * MEGABYTE


def require_space(size: int) -> None:
    if free_bytes() < size:
        template = gettext_noop("The server has no room for this upload. Tell the organizers, and try later.")
        raise Refusal("no_space", template)


def body_size(request: HttpRequest) -> int:
    return int(request.META.get("CONTENT_LENGTH") or 0)


def read_multipart(request: HttpRequest) -> None:
    """Call before anything else reads the body, and only once it is known to be welcome."""
    require_space(body_size(request))
    request.upload_handlers = [*request.upload_handlers, handler := HashingUploadHandler(request)]
    try:
        request.FILES  # noqa: B018 (reads the body)
    except UnreadablePostError:
        handler.upload_interrupted()
        raise cut_short() from None
    except MultiPartParserError:
        template = gettext_noop("The request is not a valid form. Send it as multipart/form-data.")
        raise Refusal("parse_error", template) from None


def require_file(file: File[bytes] | None) -> File[bytes]:
    if file is None or not file.name:
        template = gettext_noop('No file came. Attach one as "file", in a request with a Content-Length.')
        raise Refusal("no_file", template)
    return file


def cut_short() -> Refusal:
    template = gettext_noop("The connection dropped before everything had arrived. Send it again.")
    return Refusal("cut_short", template)


@contextmanager
def whole_body(read: Callable[[int], bytes], size: int) -> Iterator[IO[bytes]]:
    with TemporaryFile(dir=incoming_folder()) as body:
        while block := _next_block(read):
            body.write(block)
        if body.tell() < size:
            raise cut_short()
        body.seek(0)
        yield body


def _next_block(read: Callable[[int], bytes]) -> bytes:
    with suppress(OSError):
        return read(BLOCK_BYTES)
    return b""


class HashingUploadHandler(FileUploadHandler):
    chunk_size = BLOCK_BYTES

    def new_file(self, *arguments: Any, **options: Any) -> None:
        super().new_file(*arguments, **options)
        self.file = NamedTemporaryFile(dir=incoming_folder())  # noqa: SIM115 (the request closes it)
        self.digest = hashlib.sha256()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.file.write(raw_data)
        self.digest.update(raw_data)

    def file_complete(self, file_size: int) -> Any:
        self.file.seek(0)
        return FileOnDisk(self.file, self.file_name, self.digest.hexdigest())

    def upload_interrupted(self) -> None:
        if hasattr(self, "file"):
            self.file.close()
