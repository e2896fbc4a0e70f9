"""`bundle.toml`: its keys and their defaults."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.readers.toml import Table, fault_in, invalid, read_toml

FILE_NAME = "bundle.toml"
DEFAULT_RUNTIME = "default"


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _largest(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value)
    steps = value if isinstance(value, list) else [value]
    return max(map(int, steps)) if steps and all(str(step).isdecimal() for step in steps) else value


def _class_or_none(value: Any) -> Any:
    if value is False or _lower(value) in ("none", "false", ""):
        return None
    return int(value) if isinstance(value, str) and value.strip().isdecimal() else value


Prefixes = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_as_list)]
ScopeName = Annotated[str, BeforeValidator(_lower), Field(min_length=1, max_length=50)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class AdaptationSettings(Table):
    """None leaves a value to the scope's default."""

    scope: ScopeName = "layernorm"
    steps: Annotated[Literal[0, 1, 3, 5, 10], BeforeValidator(_largest)] = 10
    blank: Annotated[Annotated[int, Field(ge=0, strict=True)] | None, BeforeValidator(_class_or_none)] = 0
    loss: Annotated[Literal["sgem", "paper"], BeforeValidator(_lower)] = "sgem"
    learning_rate: Positive | None = None
    final_learning_rate: NotNegative | None = None
    beta: Positive | None = None
    negative_weight: NotNegative | None = None
    temperature: Positive = 2.5
    negative_threshold: Annotated[float, Field(gt=0, lt=1)] = 0.4
    scopes: dict[ScopeName, Prefixes] = {}

    @model_validator(mode="after")
    def _check_beta(self) -> Self:
        if self.beta == 1:
            raise invalid("beta cannot be 1, since the loss divides by 1 − beta")
        return self


class BundleSettings(Table):
    runtime: str = DEFAULT_RUNTIME
    frozen: Prefixes = []
    window_seconds: (
        Annotated[float, Field(ge=0.2, le=3600), BeforeValidator(lambda value: str(value))] | None
    ) = None
    overlap_seconds: NotNegative = 0
    per_speaker: bool = False
    weights: Annotated[str, Field(max_length=200)] = ""
    adaptation: AdaptationSettings = AdaptationSettings()

    @model_validator(mode="after")
    def _check_overlap(self) -> Self:
        if self.overlap_seconds > (self.window_seconds or 0) / 2:
            raise invalid("overlap_seconds can be at most half of window_seconds")
        return self


def read_settings(folder: Path) -> BundleSettings:
    if (path := folder / FILE_NAME).is_file():
        return read_toml(path, FILE_NAME, BundleSettings, fault_in(FILE_NAME))
    # Notepad adds ".txt", and Windows and macOS overlook letter case.
    for misnamed in (p.name for p in folder.iterdir() if p.name.lower().removesuffix(".txt") == FILE_NAME):
        template = gettext_noop("The settings in %(file)s would not be read. Name it bundle.toml.")
        raise Refusal("bad_settings", template, file=quote(misnamed))
    return BundleSettings()
