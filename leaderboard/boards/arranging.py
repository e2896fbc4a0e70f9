"""A board's filters and sort orders, as its address names them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F, FloatField, OrderBy, Q, TextField, Value
from django.db.models.fields.json import KeyTextTransform, KeyTransform
from django.db.models.functions import Cast, Lower, NullIf
from django.utils.translation import gettext

from evaluator.protocols import AnyProtocol
from leaderboard.submissions.models import Kind, TrainingCondition

STREAMING_BUDGETS_MS = (0, 40, 120, 200, 500, 1000)
PROFILE_SORTS = {"parameters": "parameters", "macs": "macs", "latency": "latency_ms.cpu"}
FILTER_NAMES = ("entry_kind", "training", "streaming")


@dataclass(frozen=True)
class Filter:
    title: str
    # By the value in the address: its label, and the aggregates that pass.
    options: Mapping[str, tuple[str, Q]]


def filters_of(protocol: AnyProtocol) -> dict[str, Filter]:
    uploaded = Q(submission__kind=Kind.OUTPUTS)
    kinds = {
        "outputs": (gettext("Uploaded outputs"), uploaded),
        "run": (gettext("Run by the service"), ~uploaded),
    }
    trainings = {
        value: (str(label), Q(submission__training_condition=value))
        for value, label in TrainingCondition.choices
        if value != TrainingCondition.UNDECLARED
    } | {
        str(value): (gettext(label), Q(submission__declarations__training=value))
        for declaration in protocol.declarations
        if declaration.key == "training"
        for value, label in declaration.choices.items()
        if value != declaration.default
    }
    filters = {
        "entry_kind": Filter(gettext("Kind"), kinds),
        "training": Filter(gettext("Training"), trainings),
    }
    if protocol.task == "extract":
        within = gettext("Look-ahead up to %s ms")
        budgets = {str(ms): (within % ms, Q(submission__lookahead_ms__lte=ms)) for ms in STREAMING_BUDGETS_MS}
        filters["streaming"] = Filter(gettext("Streaming"), budgets)
    return filters


def sort_keys(protocol: AnyProtocol, visible_metrics: Sequence[str]) -> list[str]:
    """Never the team: its place in the alphabet would give an anonymous one away."""
    declared = [declaration.key for declaration in protocol.declarations if declaration.on_board]
    return ["rank", "name", "submitted", *visible_metrics, *declared, *PROFILE_SORTS]


def order_by(sort: str, protocol: AnyProtocol) -> list[OrderBy]:
    """Rising, or with a leading minus, falling.

    A row that lacks the value comes last. Empty for the ranking.
    """
    key = sort.removeprefix("-")
    plain: dict[str, Any] = {
        "rank": F("sort_value"),
        "name": Lower("submission__name"),
        "submitted": F("submitted_at"),
    }
    declared = {declaration.key: declaration for declaration in protocol.declarations}
    if key in plain or (protocol.is_pooled and key == protocol.ranked.key):
        value = plain.get(key, F("pool_value"))
    elif key in declared:
        text = _text_at("submission__declarations", key)
        value = _as_number(text) if all(type(choice) is int for choice in declared[key].choices) else text
    elif key in PROFILE_SORTS:
        value = _as_number(_text_at("submission__profile", *PROFILE_SORTS[key].split(".")))
    else:
        value = _as_number(_text_at("scores", key))
    return [] if sort == "rank" else [OrderBy(value, descending=sort != key, nulls_last=True)]


def _text_at(field: str, *keys: str) -> Cast:
    inner: Any = F(field)
    for key in keys[:-1]:
        inner = KeyTransform(key, inner)
    return Cast(KeyTextTransform(keys[-1], inner), TextField())


def _as_number(text: Cast) -> Cast:
    # SQLite gives JSON's null as a word.
    return Cast(NullIf(text, Value("null", TextField())), FloatField())
