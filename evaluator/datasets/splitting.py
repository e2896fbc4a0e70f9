"""Copies a test set with seeded sample, public and private splits, and if asked, with opaque ids."""

import csv
import os
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Literal

from scipy.cluster.hierarchy import DisjointSet

from evaluator.datasets.checking import Size, read_with_faults, size_of
from evaluator.datasets.faults import Faults
from evaluator.datasets.inspecting import is_file, missing_file
from evaluator.datasets.placing import place_media
from evaluator.datasets.writing import new_folder, write_manifest
from evaluator.messages import Refusal
from evaluator.progress import Progress
from evaluator.testset import MEDIA_FIELDS, PRIVATE, PUBLIC, SAMPLE, SPLITS, TestSet, Utterance

Speakers = Literal["within", "whole", "ignore"]
# A mixture less one of its targets gives away the other, and one recording has one answer.
BINDING_FIELDS = ("mixture", "target", "audio")


@dataclass(frozen=True)
class Recipe:
    sample: float
    private: float
    seed: int
    speakers: Speakers


@dataclass(frozen=True)
class SplitSet:
    folder: str
    # Text, since readers of JSON round a number of this size.
    seed: str
    sizes: dict[str, Size]
    mapping: str | None
    notices: list[str]


def split_test_set(
    source: Path, target: Path, recipe: Recipe, opaque_ids: bool, progress: Progress
) -> SplitSet:
    old = _read_whole(source)
    splits = draw_splits(old, recipe)
    utterances = [utterance | {"split": splits[utterance["id"]]} for utterance in old.utterances]
    mapping = Path(f"{target.resolve()}.ids.csv") if opaque_ids else None
    with ExitStack() as undo:
        with new_folder(target) as folder:
            if mapping:
                utterances = _hide_ids(utterances, mapping, undo)
            new = replace(old, utterances=utterances)
            write_manifest(folder, place_media(new, folder, progress, _random_name if opaque_ids else str))
        undo.pop_all()
    sizes = {split: size_of(new, rows) for split in SPLITS if (rows := new.rows_in(split))}
    notices = list(_notices(old, splits, recipe))
    return SplitSet(str(target), str(recipe.seed), sizes, str(mapping) if mapping else None, notices)


def draw_splits(test_set: TestSet, recipe: Recipe) -> dict[str, str]:
    """By id. It depends on the seed, the ids, the speakers and who shares a file, but not on the order."""
    if recipe.speakers == "whole" and not test_set.has_speakers:
        raise Refusal(
            "no_speakers", 'The test set has no "speaker", so it cannot be split by whole speakers.'
        )

    def lot(name: str) -> bytes:
        return sha256(f"{recipe.seed}\n{name}".encode()).digest()

    speaker_of = dict(zip(test_set.ids, test_set.column("speaker"), strict=True))
    strata: dict[str, list[set[str]]] = {}
    for unit in sorted(_units(test_set, recipe.speakers == "whole"), key=lambda unit: lot(min(unit))):
        speaker = speaker_of[min(unit, key=lot)] if recipe.speakers == "within" else None
        strata.setdefault(speaker or "", []).append(unit)
    ordered = [strata[speaker] for speaker in sorted(strata, key=lot)]

    sizes = list(map(len, ordered))
    sample, private = (max(round(share * sum(sizes)), share > 0) for share in (recipe.sample, recipe.private))
    if sample + private >= sum(sizes):
        template = (
            "Nothing is left for the public split. Of %(count)s parts to draw (utterances, mixtures or "
            "speakers), %(sample)s are for the sample and %(private)s private. Lower --sample or --private."
        )
        raise Refusal("no_public_split", template, count=sum(sizes), sample=sample, private=private)
    samples = apportion(sample, sizes)
    privates = apportion(private, [size - taken for size, taken in zip(sizes, samples, strict=True)])
    return {
        id_: SAMPLE if place < in_sample else PRIVATE if place < in_sample + in_private else PUBLIC
        for units, in_sample, in_private in zip(ordered, samples, privates, strict=True)
        for place, unit in enumerate(units)
        for id_ in unit
    }


def apportion(total: int, sizes: Sequence[int]) -> list[int]:
    """Whole numbers that add up to `total`, each less than 1 from its exact share."""
    whole, so_far, given, counts = sum(sizes), 0, 0, []
    for size in sizes:
        so_far += size
        counts.append((2 * total * so_far + whole) // (2 * whole) - given)
        given += counts[-1]
    return counts


def _units(test_set: TestSet, whole_speakers: bool) -> list[set[str]]:
    """The ids that go together."""
    units = DisjointSet(test_set.ids)
    for name in (*BINDING_FIELDS, "speaker") if whole_speakers else BINDING_FIELDS:
        first: dict[object, str] = {}
        for id_, value in zip(test_set.ids, test_set.column(name), strict=True):
            if value is not None:
                units.merge(first.setdefault(value if name == "speaker" else Path(value), id_), id_)
    return list(units.subsets())


def _read_whole(source: Path) -> TestSet:
    test_set = read_with_faults(source, faults := Faults()) or TestSet([])
    for name in MEDIA_FIELDS:
        paths = (test_set.folder / path for path in test_set.column(name) if path)
        faults += [missing_file(name, str(path)) for path in paths if not is_file(path)]
    faults.refuse_if_any()
    return test_set


def _random_name(_: str) -> str:
    # The letter keeps a spreadsheet from taking it for a number.
    return f"u{secrets.token_hex(10)}"


def _hide_ids(utterances: Sequence[Utterance], mapping: Path, undo: ExitStack) -> list[Utterance]:
    """Sorted by the new ids, since the old order would give the old ids away."""
    by_new_id = dict(sorted((_random_name(u["id"]), u) for u in utterances))
    try:
        descriptor = os.open(mapping, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        template = (
            "%(path)s exists, and may be the only key to another set. Move it, or choose another place."
        )
        raise Refusal("target_exists", template, path=str(mapping)) from None
    undo.callback(mapping.unlink)
    with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as file:
        rows = ((id_, u["id"], u["split"]) for id_, u in by_new_id.items())
        csv.writer(file).writerows([("id", "original_id", "split"), *rows])
        file.flush()
        os.fsync(descriptor)
    return [utterance | {"id": id_} for id_, utterance in by_new_id.items()]


def _notices(old: TestSet, splits: Mapping[str, str], recipe: Recipe) -> Iterator[str]:
    moves = Counter((was, splits[id_]) for id_, was in zip(old.ids, old.splits, strict=True))
    if hidden := moves[SAMPLE, PUBLIC] + moves[SAMPLE, PRIVATE]:
        yield f"Utterances of the old sample split now rank ({hidden:,}). Entrants may have seen them."
    if opened := moves[PRIVATE, SAMPLE] + moves[PRIVATE, PUBLIC]:
        yield f"Utterances of the old private split are private no longer ({opened:,})."
    if recipe.speakers == "within" and not old.has_speakers:
        yield "The test set has no speakers, so the splits were drawn from all utterances."
