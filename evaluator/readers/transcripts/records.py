"""JSON and JSON Lines: records, parallel lists, or one object of id to text."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any

from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers.ids import IdIndex, refuse_repeats
from evaluator.readers.transcripts.columns import (
    MOST_COLUMNS,
    choose_id_column,
    choose_text_column,
    count_known_names,
    names_references,
    names_transcripts,
    no_hypothesis_column,
)
from evaluator.readers.transcripts.entries import Entries, spread
from evaluator.readers.transcripts.tables import read_table

Record = Mapping[str, Any]

JSON_START = re.compile(r"""\s*+(\{\s*+["'}]|\[\s*+[\[{"\]])""")
_BETWEEN_VALUES = re.compile(r"[\s,]*")


def read_json(text: str, index: IdIndex, name: str) -> Entries:
    values = parse_json(text, name)
    return _read_value(values[0] if len(values) == 1 else values, index, name)


def parse_json(text: str, name: str) -> list[Any]:
    """Every value in the text. Numbers stay as written, and a repeated key is refused."""

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(built := dict(pairs)) < len(pairs):
            raise refuse_repeats((key for key, _ in pairs), name)
        return built

    decoder = json.JSONDecoder(
        object_pairs_hook=build_object, parse_int=str, parse_float=str, parse_constant=lambda _: None
    )
    values, position = [], 0
    try:
        while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
            value, position = decoder.raw_decode(text, gap.end())
            values.append(value)
    except json.JSONDecodeError as error:
        raise Refusal(
            "bad_json",
            gettext_noop(
                "%(file)s is not valid JSON at line %(line)s, column %(column)s. It may be cut short or "
                "edited by hand. Write it with a JSON library."
            ),
            file=quote(name),
            line=str(error.lineno),
            column=str(error.colno),
        ) from None
    except RecursionError:
        raise _unknown_shape(name) from None
    return values


def hypotheses_of(values: Sequence[Any], ids: Sequence[str], name: str) -> list[str]:
    """The text of each value, which is a string or a record such as Whisper writes."""
    if not values or not all(isinstance(value, dict) for value in values):
        return _texts(values, ids, name)
    keys, sample = _keys_and_sample(values)
    if not keys:
        raise _unknown_shape(name)
    return _texts_under(keys[choose_text_column(keys, sample, None, name)], values, ids, name)


def _read_value(value: Any, index: IdIndex, name: str) -> Entries:
    if isinstance(value, dict):
        return _read_object(value, index, name)
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        if all(len(item) == 1 and not count_known_names(list(item)) for item in value):
            ids = list(chain.from_iterable(value))
            return Entries(ids, hypotheses_of([next(iter(item.values())) for item in value], ids, name))
        return _read_records(value, index, name)
    if isinstance(value, list) and all(isinstance(item, list) for item in value):
        return read_table(
            [_texts(row, [str(n)] * len(row), name) for n, row in enumerate(value)], index, name
        )
    raise _unknown_shape(name)


def _read_object(value: Record, index: IdIndex, name: str) -> Entries:
    keys = list(value)
    if all(key.isdecimal() and isinstance(item, dict) for key, item in value.items()):  # pandas' "index"
        return _read_records([{"": key} | item for key, item in value.items()], index, name)
    if not any(map(index.knows, spread(keys))):
        nested = {key: item for key, item in value.items() if isinstance(item, list | dict)}
        if all(isinstance(value.get(key), list) for key in ("columns", "data")):  # pandas' "split"
            return _read_value([value["columns"], *value["data"]], index, name)
        pairings = [key for key in spread(list(nested)) if _pairs_ids(nested[key], index)]
        if len(pairings) == 1 and not any(map(names_transcripts, nested.keys() - pairings)):
            nested = {pairings[0]: nested[pairings[0]]}  # The rest describes the run.
        if len(nested) > 1 and count_known_names(list(nested)):
            return _read_records(_transpose(nested, name), index, name)
        if not pairings and any(names_transcripts(key) for key in keys[:MOST_COLUMNS] if key not in nested):
            return _read_records([value], index, name)
        if len(nested) == 1 and len(inner := next(iter(nested.values()))) > 0:
            if names_references(next(iter(nested))):
                raise no_hypothesis_column(name, keys)
            if isinstance(inner, list):
                return _read_value(inner, index, name)
            value = inner
    return Entries(list(value), hypotheses_of(list(value.values()), list(value), name))


def _pairs_ids(nested: list[Any] | Record, index: IdIndex) -> bool:
    """Whether it is an object by id, or a list of records with ids."""
    if not isinstance(nested, list):
        return any(map(index.knows, spread(list(nested))))
    records = (item for item in spread(nested) if isinstance(item, dict))
    return any(
        index.knows(_cell(cell)) for record in records for cell in islice(record.values(), MOST_COLUMNS)
    )


def _transpose(columns: Mapping[str, Any], name: str) -> list[Record]:
    """AV-HuBERT writes a list for each column, and pandas an object."""
    lists = {key: column for key, column in columns.items() if isinstance(column, list)}
    if not lists:
        rows = dict.fromkeys(chain.from_iterable(columns.values()))
        kept = list(columns.items())[:MOST_COLUMNS]
        return [{"": row} | {key: cells[row] for key, cells in kept if row in cells} for row in rows]
    if len(set(map(len, lists.values()))) > 1:
        raise Refusal(
            "uneven_lists",
            gettext_noop(
                "The lists in %(file)s differ in length, so ids and hypotheses cannot be paired. "
                "Give each list one item for each utterance."
            ),
            file=quote(name),
        )
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _read_records(records: Sequence[Record], index: IdIndex, name: str) -> Entries:
    keys, sample = _keys_and_sample(records)
    if not keys:
        return Entries([], [])
    id_column = choose_id_column(keys, sample, index)
    ids = [_cell(record.get(keys[id_column])) for record in records]
    text_key = keys[choose_text_column(keys, sample, id_column, name)]
    return Entries(ids, _texts_under(text_key, records, ids, name))


def _keys_and_sample(records: Sequence[Record]) -> tuple[list[str], list[list[str]]]:
    keys = list(dict.fromkeys(chain.from_iterable(records)))[:MOST_COLUMNS]
    return keys, [[_cell(record.get(key)) for key in keys] for record in spread(records)]


def _cell(value: Any) -> str:
    """The first of a list stands for it, so that an n-best list is seen to hold speech."""
    first = value[0] if isinstance(value, list) and value else value
    return first if isinstance(first, str) else ""


def _texts_under(key: str, records: Sequence[Record], ids: Sequence[str], name: str) -> list[str]:
    for id_, record in zip(ids, records, strict=True):
        if key not in record:
            raise Refusal(
                "no_hypotheses",
                gettext_noop(
                    'In %(file)s, the record of %(id)s has no %(key)s. Add it, as "" if it is empty.'
                ),
                file=quote(name),
                id=quote(id_),
                key=quote(key),
            )
    return _texts([record[key] for record in records], ids, name)


def _texts(values: Sequence[Any], ids: Sequence[str], name: str) -> list[str]:
    for id_, value in zip(ids, values, strict=True):
        if value is not None and type(value) is not str:
            raise Refusal(
                "hypothesis_not_text",
                gettext_noop(
                    "In %(file)s, the hypothesis of %(id)s is not text. Give one string for each id."
                ),
                file=quote(name),
                id=quote(id_),
            )
    return [value or "" for value in values]


def _unknown_shape(name: str) -> Refusal:
    return Refusal(
        "unknown_json",
        gettext_noop(
            "%(file)s is JSON that does not pair ids with hypotheses. "
            'Write one object, such as {"id1": "some words", "id2": "more words"}.'
        ),
        file=quote(name),
    )
