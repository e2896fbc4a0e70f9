"""RealSSA as training code indexes it: `mix.json`, with `target.json` or `s1.json`, `s2.json`, …"""

import re
from dataclasses import dataclass
from pathlib import Path

from evaluator.datasets.importers.draft import Draft
from evaluator.datasets.importers.finding import children, listed_file
from evaluator.datasets.importers.scenes import Scenes, parse_json
from evaluator.messages import quote

MIXTURES, TARGETS = "mix.json", "target.json"


@dataclass(frozen=True)
class Row:
    place: str
    sound: Path
    mouth: Path | None


def read_indexes(
    draft: Draft, source: Path, scenes: Scenes, root: Path | None, metadata: Path | None
) -> None:
    files = children(source)
    names = [TARGETS] if TARGETS in files else [name for name in files if re.fullmatch(r"s\d+\.json", name)]
    if not names:
        draft.fault(source, f"beside {MIXTURES} there is neither {TARGETS} nor s1.json.")
    mixtures = _read_rows(draft, files[MIXTURES], root)
    stems = {row.sound.stem for row in mixtures if row}
    records = _read_json(draft, metadata, dict, "an object of id → metadata") if metadata else None
    for name in names:
        if not (targets := _read_rows(draft, files[name], root)) or not mixtures:
            continue
        if len(targets) != len(mixtures):
            cause = (
                f"it has {len(targets):,} rows and {MIXTURES} has {len(mixtures):,}. They pair by position."
            )
            draft.fault(files[name], cause)
            continue
        for mixture, target in zip(mixtures, targets, strict=True):
            if not mixture or not target:
                continue
            stem = mixture.sound.stem
            if target.sound.stem != stem and target.sound.stem in stems:
                cause = (
                    f"it is named after another mixture than {quote(stem)}. Put both indexes in one order."
                )
                draft.fault(target.place, cause)
            id_ = f"{name.removesuffix('.json')}/{stem}" if len(names) > 1 else stem
            fields = {}
            if isinstance(records, dict):
                if (record := records.get(id_, records.get(stem))) is None:
                    draft.fault(str(metadata), f"it has nothing for {quote(id_)}.")
                else:
                    fields = scenes.fields(draft, record, f"{metadata}, {id_}")
            draft.add(
                id_, target.place, mixture=mixture.sound, target=target.sound, video=target.mouth, **fields
            )


def _read_json(draft: Draft, path: Path, kind: type, description: str) -> object:
    """None after a fault."""
    with draft.faults.gathered():
        if (text := draft.read_text(path)) is not None:
            if isinstance(parsed := parse_json(text, str(path)), kind) and parsed:
                return parsed
            draft.fault(path, f"it is empty, or not {description}.")
    return None


def _read_rows(draft: Draft, path: Path, root: Path | None) -> list[Row | None]:
    """None keeps a faulty row's position."""

    def parse(number: int, row: object) -> Row | None:
        place = f"{path}, row {number}"
        match row:
            case [str(sound), int() | float()]:
                return Row(place, listed_file(sound, path.parent, root), None)
            case [str(sound), str(mouth), int() | float()]:
                return Row(
                    place, listed_file(sound, path.parent, root), listed_file(mouth, path.parent, root)
                )
        draft.fault(place, "it is neither [wav, samples] nor [wav, mouth, samples].")
        return None

    rows = _read_json(draft, path, list, "a list of rows")
    return [parse(number, row) for number, row in enumerate(rows, 1)] if isinstance(rows, list) else []
