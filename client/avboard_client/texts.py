"""Reads text in the encodings that the server takes."""

import sys
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from avboard_client.errors import Failure

if sys.version_info >= (3, 11):  # noqa: UP036
    import tomllib
else:
    import tomli as tomllib

LEGACY_ENCODINGS = ["utf_16", "gb18030", "cp1252"]


def read_text(path: Path) -> str:
    data = path.read_bytes()
    with suppress(UnicodeDecodeError):
        # Left to guess, charset-normalizer takes some valid UTF-8 for GB18030.
        return data.decode("utf-8-sig")
    from charset_normalizer import from_bytes

    match = from_bytes(
        data, cp_isolation=LEGACY_ENCODINGS, steps=1, chunk_size=len(data), threshold=inf
    ).best()
    if match is None:
        raise Failure("unreadable", f"{path} is not text. Save it as UTF-8.")
    return str(match)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        # Text that is copied from a web page brings no-break spaces.
        return tomllib.loads(read_text(path).replace("\xa0", " "))
    except (RecursionError, ValueError) as error:
        raise Failure("not_toml", f"{path} is not valid TOML: {error}. Correct that line.") from None
