from collections.abc import Mapping
from typing import IO, Any

import orjson
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

LARGEST_OBJECT_BYTES = 64 * 1024


class SmallObjectParser(JSONParser):
    """`JSONParser` takes any value, of any size and depth."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        try:
            return parse_object(stream.read(LARGEST_OBJECT_BYTES))
        except OSError:
            raise ParseError from None


def parse_object(data: bytes) -> dict[str, Any]:
    try:
        parsed = orjson.loads(data)
    except orjson.JSONDecodeError:
        raise ParseError from None
    if not isinstance(parsed, dict):
        raise ParseError
    return parsed
