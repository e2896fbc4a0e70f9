"""Bytes to text."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from evaluator.messages import Message, Refusal, gettext_noop, message, quote

LEGACY_ENCODINGS = {"utf_16": "UTF-16", "gb18030": "GB18030", "cp1252": "cp1252"}
# As it is, or as JSON escapes it.
_TERMINAL_COLOUR = re.compile(r"(?:\x1b|\\u001[bB])\[[\d;]*m")


@dataclass(frozen=True)
class Decoded:
    """Text whose line ends are all "\\n"."""

    text: str
    notices: list[Message]


def decode(data: bytes, name: str) -> Decoded:
    try:
        # Left to guess, charset-normalizer takes some valid UTF-8 for GB18030.
        decoded = Decoded(data.decode(), [])
    except UnicodeDecodeError:
        decoded = _decode_legacy(data, name)
    text = decoded.text.replace("\ufeff", "")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return Decoded(text, decoded.notices)


def decode_together(files: Mapping[str, bytes], name: str) -> tuple[dict[str, str], list[Message]]:
    """Each file as one line. A sentence alone is too short to tell its encoding, so they are read as one."""
    marked = [path for path, data in files.items() if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))]
    lines = {path: data.replace(b"\r", b" ").replace(b"\n", b" ") for path, data in files.items()}
    for path in marked:
        del lines[path]
    together = decode(b"\n".join(lines.values()), name)
    texts = dict(zip(lines, together.text.split("\n"), strict=False))
    notices = together.notices
    for path in marked:
        alone = decode(files[path], path)
        texts[path], notices = alone.text.replace("\n", " "), notices or alone.notices
    return texts, notices


def without_colours(text: str) -> str:
    return _TERMINAL_COLOUR.sub("", text) if "\x1b" in text or "\\" in text else text


def other_format(name: str) -> Refusal:
    template = gettext_noop(
        "%(file)s is in a format that is not read. Send plain text, CSV, JSON or .xlsx, "
        "as it is or in one zip or tar."
    )
    return Refusal("unreadable", template, file=quote(name))


def not_text(name: str) -> Refusal:
    return Refusal(
        "unreadable",
        gettext_noop(
            "%(file)s is not text in UTF-8, UTF-16, GB18030 or cp1252. Check that it is the right file, "
            "and save it as UTF-8 text."
        ),
        file=quote(name),
    )


def _decode_legacy(data: bytes, name: str) -> Decoded:
    from charset_normalizer import from_bytes

    # No threshold, since a recogniser's output can look like a mess in the right encoding too.
    match = from_bytes(
        data, cp_isolation=list(LEGACY_ENCODINGS), steps=1, chunk_size=len(data), threshold=inf
    ).best()
    if match is None:
        raise not_text(name)
    notice = message(
        "encoding",
        gettext_noop("The text was read as %(encoding)s. If that is wrong, save it as UTF-8."),
        encoding=LEGACY_ENCODINGS[match.encoding],
    )
    return Decoded(str(match), [notice])
