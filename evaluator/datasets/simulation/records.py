"""What a run leaves for the organizer alone, and for a later run that resumes it."""

from pathlib import Path
from typing import Any

import orjson

from evaluator.datasets.writing import write_whole
from evaluator.messages import Refusal

SETTINGS = "settings"
# Raise it when the same seed would give other scenes, so that no set is made half by each method.
METHOD_VERSION = 2


def record_path(folder: Path, name: str) -> Path:
    return folder / "records" / f"{name}.json"


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_whole(path, orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE))


def begun_settings(folder: Path) -> dict[str, Any]:
    """Of the run that left the folder unfinished, if one did."""
    try:
        return dict(orjson.loads(record_path(folder, SETTINGS).read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        template = "The settings in %(path)s are damaged. Remove that folder to start again."
        raise Refusal("damaged_settings", template, path=str(folder)) from None


def begin_or_resume(folder: Path, settings: dict[str, Any]) -> None:
    settings = {"method": METHOD_VERSION, **settings}
    begun = begun_settings(folder)
    if begun and (changed := [name for name, value in settings.items() if begun.get(name) != value]):
        template = (
            "%(path)s was begun with other settings: %(changed)s. "
            "Resume it with those that it had, or remove that folder to start again."
        )
        raise Refusal("other_settings", template, path=str(folder), changed=", ".join(changed))
    for partial in folder.glob("*/.*"):
        partial.unlink()
    write_record(record_path(folder, SETTINGS), settings)
