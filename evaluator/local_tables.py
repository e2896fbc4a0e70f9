"""Makes one table of what `avboard score --json` has written."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from evaluator.basis import Basis, require_alike
from evaluator.messages import Refusal, gettext_noop, quote
from evaluator.protocols import get_protocol
from evaluator.readers.archives import cannot_read
from evaluator.readers.text import decode
from evaluator.report import name_splits
from evaluator.tables import ResultRow, ResultTable, choose_columns, declared_details


class _TestSet(BaseModel):
    name: str
    manifest_sha256: str
    splits: list[str]


class _Saved(BaseModel):
    protocol: str
    protocol_version: int
    test_set: _TestSet
    declarations: dict[str, Any]
    judges: dict[str, str]
    metrics: dict[str, float | None]
    intervals: dict[str, tuple[float, float]]


def table_of(paths: Sequence[Path], names: Sequence[str] = (), columns: Sequence[str] = ()) -> ResultTable:
    """In the order given. A row's name is its file's, unless `names` has one for it."""
    if len(names) > len(paths):
        raise Refusal(
            "too_many_names", gettext_noop("There are more names than results. Give one for each file.")
        )
    first, *others = saved = list(map(_read, paths))
    judges = {kind: judge for each in saved for kind, judge in each.judges.items()}
    for path, other in zip(paths[1:], others, strict=True):
        require_alike(_basis(first, judges), _basis(other, judges), paths[0].name, path.name)
    protocol = get_protocol(first.protocol)
    present = [
        replace(m, judge=judges.get(m.judge_kind or ""))
        for m in protocol.metrics
        if any(m.key in s.metrics for s in saved)
    ]
    named = [*names, *(path.stem for path in paths[len(names) :])]
    splits = name_splits(first.test_set.splits)
    return ResultTable(
        choose_columns(present, protocol.board_columns, columns),
        [
            ResultRow(
                name, each.metrics, each.intervals, details=declared_details(protocol, each.declarations)
            )
            for name, each in zip(named, saved, strict=False)
        ],
        f"{first.protocol} (version {first.protocol_version}) on {first.test_set.name}, {splits}.",
        first.model_dump(include={"protocol", "protocol_version", "test_set"}),
    )


def _basis(saved: _Saved, judges: dict[str, str]) -> Basis:
    test_set = f"{saved.test_set.manifest_sha256[:12]} ({', '.join(saved.test_set.splits)})"
    return Basis(
        f"{saved.protocol} v{saved.protocol_version}", test_set, ", ".join((judges | saved.judges).values())
    )


def _read(path: Path) -> _Saved:
    try:
        return _Saved.model_validate_json(decode(path.read_bytes(), path.name).text)
    except OSError as error:
        raise cannot_read(error, path) from None
    except ValidationError:
        template = gettext_noop("%(file)s is not a result. Write one with: avboard score … --json > FILE")
        raise Refusal("not_a_result", template, file=quote(path.name)) from None
