"""Turns RealSSA's scene metadata into the manifest's fields."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from evaluator.datasets.importers.draft import Draft
from evaluator.messages import Refusal, printable, quote, quote_first
from evaluator.readers.manifest import KNOWN_FIELDS, SCENE_FIELDS, with_nulls

LABELS = ("speaker", "text", "language")
SCENARIOS = ("small_meeting", "medium_indoor", "large_public", "outdoor")
MOST_NAMES_SHOWN = 40
DEEPEST_KEY = 8
_NUMBER = re.compile(r"\s*-?(\d{1,9}(\.\d*)?|\.\d+)\s*")


def listing(names: list[str]) -> str:
    return ", ".join(map(quote, names[:MOST_NAMES_SHOWN])) + (", …" if len(names) > MOST_NAMES_SHOWN else "")


def parse_json(text: str, place: str) -> Any:
    try:
        return orjson.loads(with_nulls(text))
    except orjson.JSONDecodeError as error:
        template = "%(place)s: not valid JSON at line %(line)s, column %(column)s."
        raise Refusal(
            "not_json", template, place=printable(place), line=str(error.lineno), column=str(error.colno)
        ) from None


@dataclass
class Scenes:
    # For a field of the manifest, its key in the metadata. Nested keys are joined by dots.
    keys: Mapping[str, str] = field(default_factory=dict)
    # For a scenario as the metadata calls it, its name in the manifest.
    scenarios: Mapping[str, str] = field(default_factory=dict)
    _keys_seen: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.scenarios = {_scenario_name(old): _scenario_name(new) for old, new in self.scenarios.items()}
        for name in self.keys:
            if name not in LABELS and (not name or name.lower() in KNOWN_FIELDS):
                raise Refusal("bad_field", "%(name)s cannot come from the metadata.", name=quote(name))

    def fields(self, draft: Draft, record: object, place: str) -> dict[str, Any]:
        if not isinstance(record, dict):
            draft.fault(place, "the metadata is not a JSON object.")
            return {}
        flat = dict(_flattened(record, ""))
        self._keys_seen = self._keys_seen or list(flat)
        found = {}
        for name, key in ({name: name for name in (*LABELS, *SCENE_FIELDS)} | dict(self.keys)).items():
            value = flat.get(key)
            if name == "near_speakers" and isinstance(value, list):
                value = len(value)
            # As text, an overlap would get no bins, and so a group for each clip.
            if name in ("near_speakers", "overlap") and isinstance(value, str) and _NUMBER.fullmatch(value):
                value = int(value) if value.isdecimal() else float(value)
            if isinstance(value, list | dict):
                draft.fault(place, f"{quote(key)} is not text or a number. Choose another with --field.")
            elif value is not None and value != "":
                found[name] = str(value) if name in LABELS else value
        if "scenario" in found:
            name = _scenario_name(str(found["scenario"]))
            found["scenario"] = self.scenarios.get(name, name)
        return found

    def review(self, draft: Draft) -> None:
        """Once all the utterances are there."""
        utterances = draft.utterances.values()
        keys = f"The metadata has the keys: {listing(self._keys_seen)}" if self._keys_seen else ""
        for name in dict.fromkeys((*SCENE_FIELDS, "speaker", *self.keys)):
            lacking = [utterance["id"] for utterance in utterances if name not in utterance]
            if lacking and len(lacking) == len(utterances) and name in self.keys:
                draft.fault(
                    f"--field {name}={self.keys[name]}", f"no clip has it. {keys or 'Give metadata.'}"
                )
            elif 0 < len(lacking) < len(utterances) and (name in self.keys or name == "speaker"):
                for id_ in lacking:
                    draft.fault(id_, f"its metadata has no {quote(self.keys.get(name, name))}.")
            elif 0 < len(lacking) < len(utterances):
                draft.notices.append(f"Clips have no {name} ({len(lacking):,}): {quote_first(lacking)}")
        worded = [u["id"] for u in utterances if isinstance(u.get("overlap"), str)]
        if any(isinstance(u.get("overlap"), int | float) for u in utterances):
            for id_ in worded:
                draft.fault(id_, "its overlap is text, and others' are numbers. Give a number or null.")
        if absent := [
            name for name in SCENE_FIELDS if not any(name in utterance for utterance in utterances)
        ]:
            remedy = f"Map each with --field {absent[0]}=KEY. {keys}" if keys else "They come from metadata."
            draft.notices.append(f"There are no groups by {', '.join(absent)}. {remedy}")
        if others := sorted({u["scenario"] for u in utterances if "scenario" in u}.difference(SCENARIOS)):
            draft.notices.append(
                f"The protocol's scenarios are {', '.join(SCENARIOS)}. "
                f"Rename others with --scenario OLD=NEW: {listing(others)}"
            )


def _scenario_name(written: str) -> str:
    return re.sub(r"[\s-]+", "_", written.strip().lower())


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < DEEPEST_KEY and len(prefix) < 200:
            yield from _flattened(value, f"{prefix}{key[:200]}.")
        else:
            yield prefix + key, value
