"""Reads text in the encodings that the server takes."""

import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from pathlib import Path
from typing import Any

from avboard_client.errors import Failure

if sys.version_info >= (3, 11):  # noqa: UP036
    import tomllib
else:
    import tomli as tomllib


def read_text(path: Path) -> str:
    data = path.read_bytes()
    for encoding in (
        ("utf-16",) if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else ("utf-8-sig", "gb18030")
    ):
        with suppress(UnicodeDecodeError):
            return data.decode(encoding)
    raise Failure("unreadable", f"{path} is not text. Save it as UTF-8.")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        # Text that is copied from a web page brings no-break spaces.
        return tomllib.loads(read_text(path).replace("\xa0", " "))
    except (RecursionError, ValueError) as error:
        raise Failure("not_toml", f"{path} is not valid TOML: {error}. Correct that line.") from None
