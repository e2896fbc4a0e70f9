"""Reads `manifest.jsonl`, and refuses a faulty one with its line number."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

import orjson

from evaluator.messages import Message, Refusal, gettext_noop, message, quote
from evaluator.readers.text import decode
from evaluator.testset import MANIFEST_NAME, MEDIA_FIELDS, SPLITS, TestSet, Utterance

KNOWN_FIELDS = frozenset(("id", "speaker", "text", "language", "split", *MEDIA_FIELDS))
SCENE_FIELDS = ("scenario", "near_speakers", "overlap")
# Composing takes quadratic time on absurd text.
LONGEST_COMPOSED = 1000
# Strings are matched to be kept.
_NOT_NUMBER = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|NaN|-?Infinity')


def _raise(refusal: Refusal) -> None:
    raise refusal from None


def read_test_set(
    location: Path, required: Sequence[str] = (), on_fault: Callable[[Refusal], object] = _raise
) -> TestSet:
    """`location` is the test set's folder, or the manifest in it.

    An `on_fault` that returns is told of every faulty line, and the test set holds the lines that parsed.
    """
    path = manifest_path(location)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise Refusal(
            "manifest_unreadable",
            gettext_noop("Cannot read %(path)s: %(reason)s. A test set is a folder with a manifest.jsonl."),
            path=str(path),
            reason=str(error.strerror),
        ) from None
    return replace(parse_manifest(data, str(path), required, on_fault), folder=path.parent)


def manifest_path(location: Path) -> Path:
    return location if location.is_file() else location / MANIFEST_NAME


def parse_manifest(
    data: bytes, name: str, required: Sequence[str] = (), on_fault: Callable[[Refusal], object] = _raise
) -> TestSet:
    utterances: list[Utterance] = []
    line_of_id: dict[str, int] = {}
    for number, line in enumerate(decode(data, name).text.split("\n"), 1):
        if not line or line.isspace():
            continue
        try:
            utterance = _parse_line(line, required)
            if (first := line_of_id.setdefault(utterance["id"], number)) != number:
                raise Refusal(
                    "repeated_id",
                    gettext_noop(
                        "the id %(id)s is already on line %(line)s. Give each utterance its own id."
                    ),
                    id=quote(utterance["id"]),
                    line=str(first),
                )
        except Refusal as fault:
            on_fault(_refuse_line(name, number, fault.message))
        else:
            utterances.append(utterance)

    if not utterances:
        raise Refusal(
            "manifest_empty",
            gettext_noop("%(path)s has no utterances. Write one JSON object a line, each with an id."),
            path=name,
        )
    unlabelled = [utterance["id"] for utterance in utterances if "speaker" not in utterance]
    if 0 < len(unlabelled) < len(utterances):
        template = gettext_noop('"speaker" is missing. Give it for every utterance or for none.')
        for id_ in unlabelled:
            on_fault(_refuse_line(name, line_of_id[id_], message("missing_speaker", template)))
    return TestSet(utterances)


def with_nulls(json: str) -> str:
    """Python's json writes NaN or Infinity for a gap in a column, or the SIR of a clip with no interferer."""
    return _NOT_NUMBER.sub(lambda match: match[1] or "null", json)


def _refuse_line(name: str, number: int, fault: Message) -> Refusal:
    template = gettext_noop("%(path)s, line %(line)s: %(fault)s")
    return Refusal("manifest_fault", template, path=name, line=str(number), fault=fault)


def _parse_line(line: str, required: Sequence[str]) -> Utterance:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        if (mended := with_nulls(line)) != line:
            return _parse_line(mended, required)
        template = gettext_noop("not valid JSON at column %(column)s. Write one whole JSON object a line.")
        raise Refusal("not_json", template, column=str(error.colno)) from None
    if type(record) is not dict:
        raise Refusal("not_an_object", gettext_noop("not a JSON object. Write one JSON object a line."))

    utterance = {}
    for field, value in record.items():
        # A short cut past `_clean`, for what nearly every line has.
        if type(value) is str and (
            field == "text"
            or ((field == "id" or (field == "speaker" and value.isascii())) and _is_clean(value))
        ):
            utterance[field] = value
        elif value is not None:
            if (field := _field_name(written := field)) != written and field in record:
                template = gettext_noop("%(field)s is also there as %(other)s. Keep one of them.")
                raise Refusal("repeated_field", template, field=quote(field), other=quote(written))
            if (value := _clean(field, value)) != "" or field == "text":
                utterance[field] = value
    for field in ("id", *required):
        if field not in utterance:
            template = gettext_noop("%(field)s is missing. Every utterance needs it.")
            raise Refusal("missing_field", template, field=quote(field))
    return utterance


def _is_clean(label: str) -> bool:
    return label.isprintable() and label.strip() == label != ""


@lru_cache(maxsize=256)
def _field_name(written: str) -> str:
    name = _composed(written.strip())
    return name.lower() if name.lower() in (*KNOWN_FIELDS, *SCENE_FIELDS) else name


def _composed(label: str) -> str:
    """macOS spells "é" in two characters, which would make a second speaker or group."""
    return unicodedata.normalize("NFC", label) if len(label) <= LONGEST_COMPOSED else label


def _clean(field: str, value: Any) -> Any:
    if type(value) is not str:
        if type(value) is int and field in ("id", "speaker"):
            return str(value)
        if field in KNOWN_FIELDS:
            template = gettext_noop("%(field)s must be text. Put its value in double quotes.")
            raise Refusal("not_text", template, field=quote(field))
        if isinstance(value, list | dict):
            template = gettext_noop("%(field)s must be text, a number, true or false. Flatten or remove it.")
            raise Refusal("not_scalar", template, field=quote(field))
        return value

    value = value.strip()
    if "\0" in value and field != "text":
        template = gettext_noop("%(field)s holds a control character. Remove it.")
        raise Refusal("control_character", template, field=quote(field))
    if field == "split" and value and (value := value.lower()) not in SPLITS:
        template = gettext_noop('"split" is %(value)s. Use "public", "private" or "sample".')
        raise Refusal("bad_split", template, value=quote(value))
    if field not in MEDIA_FIELDS:
        return value if field in ("id", "text") else _composed(value)
    if _leaves_folder(value):
        template = gettext_noop("the path %(path)s leaves the test set. Make it relative to the manifest.")
        raise Refusal("bad_path", template, path=quote(value))
    return value.replace("\\", "/")


def _leaves_folder(path: str) -> bool:
    if path[:1] not in "/\\" and ".." not in path and ":" not in path:
        return False
    parsed = PureWindowsPath(path)
    return bool(parsed.anchor) or ".." in parsed.parts
