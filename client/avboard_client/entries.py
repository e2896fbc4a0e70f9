"""What an entrant says about an upload."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple


class TrainingCondition(Enum):
    CONSTRAINED = "constrained"
    OPEN = "open"
    UNDECLARED = "undeclared"


class Visibility(Enum):
    PUBLIC = "public"
    ANONYMOUS = "anonymous"
    PRIVATE = "private"


class Description(NamedTuple):
    """None leaves a field as it is."""

    name: str | None = None
    description: str | None = None
    links: list[str] | None = None
    training_data: str | None = None
    training_condition: TrainingCondition | None = None
    visibility: Visibility | None = None

    def given(self) -> dict[str, Any]:
        fields = self._asdict() | {"links": " ".join(self.links).split() if self.links else None}
        return {
            key: value.value if isinstance(value, Enum) else value
            for key, value in fields.items()
            if value is not None
        }


@dataclass(frozen=True)
class Entry:
    described: Description = field(default_factory=Description)
    declarations: Mapping[str, str] = field(default_factory=dict)
    trial: bool = False
    architecture: str = ""

    def as_json(self) -> dict[str, Any]:
        model = {"trial": self.trial, "architecture": self.architecture}
        return self.described.given() | model | {"declarations": self.declarations}

    def as_form(self) -> dict[str, str]:
        """For transcripts, which are never a trial and have no architecture."""
        fields = self.described.given()
        return fields | {
            "links": " ".join(fields.get("links", ())),
            "declarations": json.dumps(self.declarations),
        }
