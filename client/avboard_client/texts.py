"""Reads text in the encodings that the server takes."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from pathlib import Path

from avboard_client.errors import Failure


def read_text(path: Path) -> str:
    data = path.read_bytes()
    for encoding in (
        ("utf-16",) if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else ("utf-8-sig", "gb18030")
    ):
        with suppress(UnicodeDecodeError):
            return data.decode(encoding)
    raise Failure("unreadable", f"{path} is not text. Save it as UTF-8.")
