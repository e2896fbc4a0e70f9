"""Reads a settings file into its model, and refuses a faulty one with the place and the remedy."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError

from evaluator.limits import MEGABYTE
from evaluator.messages import Message, Refusal, gettext_noop, message, printable
from evaluator.readers.archives import cannot_read
from evaluator.readers.text import decode

Model = TypeVar("Model", bound=BaseModel)
FaultAt = Callable[[str, Message], Refusal]

# tomllib's time and memory grow with the square of a dotted key's parts.
_ABSURD_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){40}""")
TOO_DEEP = message("too_deep", gettext_noop("Its keys or lists are nested too deeply. Flatten them."))

REMEDIES = {
    "extra_forbidden": gettext_noop(
        "This key is unknown. Check its spelling, and the table that it is under."
    ),
    "missing": gettext_noop("This key is missing. Add it."),
    "string_pattern_mismatch": gettext_noop("Use only letters, digits, hyphens and underscores."),
    "literal_error": gettext_noop("Use one of: %(expected)s."),
    "greater_than": gettext_noop("It must be greater than %(gt)s."),
    "greater_than_equal": gettext_noop("It must be greater than or equal to %(ge)s."),
    "less_than": gettext_noop("It must be less than %(lt)s."),
    "less_than_equal": gettext_noop("It must be less than or equal to %(le)s."),
    "string_too_long": gettext_noop("It is over the limit of %(max_length)s characters. Shorten it."),
    **dict.fromkeys(("too_short", "string_too_short"), gettext_noop("It cannot be empty.")),
    **dict.fromkeys(
        ("int_type", "int_parsing", "int_from_float"), gettext_noop("It must be a whole number.")
    ),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), gettext_noop("It must be a number.")),
    **dict.fromkeys(("bool_type", "bool_parsing"), gettext_noop("It must be true or false.")),
    **dict.fromkeys(("dict_type", "model_type"), gettext_noop("It must be a table of keys.")),
    "list_type": gettext_noop("It must be a list, in square brackets."),
    "string_type": gettext_noop("It must be text, in quotes."),
    "languages": gettext_noop('Give one text, or one for each language: { en = "…", zh = "…" }.'),
    "zoned_time": gettext_noop("Give a date, a time and a zone, such as 2027-01-01T00:00:00Z or …+08:00."),
}


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


def invalid(reason: str, code: str = "invalid") -> PydanticCustomError:
    return PydanticCustomError(code, reason)


def fault_in(name: str) -> FaultAt:
    def fault_at(place: str, fault: Message) -> Refusal:
        template = gettext_noop("In %(place)s: %(fault)s")
        return Refusal("bad_settings", template, place=f"{name}, {place}" if place else name, fault=fault)

    return fault_at


def read_toml(path: Path, name: str, model: type[Model], fault_at: FaultAt) -> Model:
    try:
        with path.open("rb") as file:
            return validate(parse_toml(file.read(MEGABYTE + 1), name), model, fault_at)
    except OSError as error:
        raise cannot_read(error, path) from None


def parse_toml(data: bytes, name: str) -> dict[str, Any]:
    if len(data) > MEGABYTE:
        raise Refusal("too_large", gettext_noop("%(path)s is over the limit of 1 MB. Shorten it."), path=name)
    if _ABSURD_KEY.search(text := decode(data, name).text.replace("\xa0", " ")):
        raise fault_in(name)("", TOO_DEEP)
    try:
        return tomllib.loads(text)
    except (RecursionError, ValueError) as error:
        template = gettext_noop("%(path)s is not valid TOML: %(reason)s. Correct that line.")
        raise Refusal("not_toml", template, path=name, reason=printable(str(error))) from None


def validate(values: Any, model: type[Model], fault_at: FaultAt) -> Model:
    try:
        if "\\u0000" in json.dumps(values, default=str):
            raise fault_at(
                "", message("control_character", gettext_noop("It holds a NUL character. Remove it."))
            )
        return model.model_validate(values)
    except RecursionError:
        raise fault_at("", TOO_DEEP) from None
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is what to point at.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise fault_at(_place(first), _explain(first)) from None


def _place(details: ErrorDetails) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part[:80]}" for part in details["loc"])
    return printable("".join(parts)[1:])


def _explain(details: ErrorDetails) -> Message:
    if details["type"] in REMEDIES:
        return message(
            details["type"],
            REMEDIES[details["type"]],
            **{k: str(v) for k, v in details.get("ctx", {}).items()},
        )
    return message(details["type"], "%(reason)s.", reason=details["msg"])
