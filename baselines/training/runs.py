"""A run's folder: what was asked for, and once it has finished, the weights and the losses."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from baselines.registry import find_recipe
from baselines.training.recipe import AnyRecipe
from baselines.training.settings import flattened
from evaluator.datasets.writing import write_whole
from evaluator.messages import Refusal
from evaluator.readers.toml import fault_in, validate

RECORD_NAME = "run.json"


class Record(BaseModel):
    model: str
    settings: dict[str, Any]
    left_out: str | None
    splits: list[str]
    # SHA-256 of the training manifest, the validation manifest and the first weights.
    data: str
    validation: str | None
    start_from: str | None
    # Those whose clips were trained on.
    speakers: list[str]

    @classmethod
    def read(cls, folder: Path) -> "Record":
        try:
            return cls.model_validate_json((folder / RECORD_NAME).read_bytes())
        except (OSError, ValidationError):
            template = (
                "%(path)s is not a finished run of `avboard baseline train`, or its run.json is damaged."
            )
            raise Refusal("not_a_run", template, path=str(folder)) from None

    def begin_or_resume(self, folder: Path) -> None:
        if not (folder / RECORD_NAME).exists():
            write_whole(folder / RECORD_NAME, self.model_dump_json(indent=2).encode())
        elif changed := self.differences(self.read(folder)):
            template = (
                "%(path)s was begun otherwise, in: %(changed)s. Repeat the first command to resume it, or "
                "remove that folder to start again."
            )
            raise Refusal("other_settings", template, path=str(folder), changed=", ".join(changed))

    def differences(self, other: "Record") -> list[str]:
        if self.model != other.model:
            return ["model"]
        ours, theirs = dict(flattened(self.model_dump())), dict(flattened(other.model_dump()))
        # The speakers follow from the rest.
        del ours["speakers"]
        return [name.removeprefix("settings.") for name in ours if ours[name] != theirs.get(name)]

    def speakers_heard_by(self, other: "Record") -> list[str]:
        """Of this run's manifest. In another corpus, the same name is another person."""
        return other.speakers if other.data == self.data else []

    def recipe(self) -> AnyRecipe:
        recipe = find_recipe(self.model)
        return recipe(validate(self.settings, type(recipe.sizes["full"]), fault_in(RECORD_NAME)))
