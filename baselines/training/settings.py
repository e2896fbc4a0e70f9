"""A model's settings: a size's values, then the user's."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, NonNegativeInt, PositiveInt

from evaluator.checkpoints.bundle_settings import NotNegative, Positive
from evaluator.messages import Refusal, quote
from evaluator.readers.toml import Table, fault_in, validate


class Training(Table):
    """Zero turns a limit off."""

    epochs: PositiveInt = 75
    batch_size: NonNegativeInt = 0
    # Padding counts. With this limit, a batch holds clips of like length.
    batch_frames: NonNegativeInt = 1800
    longest_seconds: NotNegative = 0
    # The curriculum: the first `short_epochs` see only clips under `short_seconds`.
    short_epochs: NonNegativeInt = 0
    short_seconds: Positive = 4
    learning_rate: Positive = 1e-3
    weight_decay: NotNegative = 0
    schedule: Literal["one_cycle", "constant", "plateau"] = "one_cycle"
    # `plateau` halves the rate once more than so many epochs have brought no lower loss.
    plateau_epochs: NonNegativeInt = 5
    # Stops after so many epochs with no lower loss: the validation set's, or else the training set's.
    patience: NonNegativeInt = 0
    gradient_norm: NotNegative = 5
    # The final weights are the mean of the `average` epochs that come last, or have the lowest loss.
    keep: Literal["last", "best"] = "last"
    average: PositiveInt = 1
    precision: Literal["float32", "bfloat16"] = "float32"
    in_memory: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0


class Settings(Table):
    """A model's subclass makes `network` a flat, frozen dataclass: the one argument of its network."""

    network: Any = None
    training: Training = Training()


AnySettings = TypeVar("AnySettings", bound=Settings)


def overridden(settings: AnySettings, overrides: Iterable[str]) -> AnySettings:
    """Each override is `name=value`, with a value as TOML writes it. Text needs no quotes."""
    values = settings.model_dump(mode="json")
    known = dict(flattened(values))
    for override in overrides:
        name, has_value, value = (part.strip() for part in override.partition("="))
        if name not in known or not has_value:
            fault = "is not a setting of this model" if has_value else "has no value. Write NAME=VALUE"
            template = "%(name)s %(fault)s. The settings are: %(known)s."
            raise Refusal("unknown_setting", template, name=quote(name), fault=fault, known=", ".join(known))
        *tables, key = name.split(".")
        table = values
        for part in tables:
            table = table[part]
        table[key] = _parsed(value, is_text=isinstance(known[name], str))
    return validate(values, type(settings), fault_in("the settings"))


def flattened(values: Mapping[str, Any], start: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{start}{name}.")
        else:
            yield start + name, value


def _parsed(value: str, is_text: bool) -> Any:
    """A path such as 2027-01-02 stays text."""
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except (RecursionError, ValueError):
        return value
    return value if is_text and not isinstance(parsed, str) else parsed
