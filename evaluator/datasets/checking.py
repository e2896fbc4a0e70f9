"""Describes a test set, with all its faults and what a board would not show of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from evaluator.datasets.faults import Faults
from evaluator.datasets.inspecting import inspect_media
from evaluator.datasets.requirements import needed_fields, references_among, require_public_split
from evaluator.disclosure import (
    intervals_are_safe,
    showable_groups,
    sizes_of_units,
    speaker_statistics_are_safe,
)
from evaluator.groups import Grouping, Partition, usual_bins, usual_groups
from evaluator.judges import DEFAULT_JUDGES
from evaluator.messages import Refusal, quote, quote_first
from evaluator.progress import Progress
from evaluator.protocols import PROTOCOLS, AnyProtocol
from evaluator.readers.manifest import read_test_set
from evaluator.results import SPEAKERS, units_of
from evaluator.statistics.flips import FEWEST_UNITS
from evaluator.testset import MEDIA_FIELDS, RANKED_SPLITS, SAMPLE, SPLITS, TestSet

# Of the reasons that a metric is unavailable, those that lie in the test set and not in this machine.
LACKING_REFERENCES = ("no_text", "no_voice")


@dataclass(frozen=True)
class Size:
    utterances: int
    speakers: int
    # None if no utterance has media.
    hours: float | None


@dataclass(frozen=True)
class Unshown:
    """What a board of these protocols would leave out. With no grouping, it is about the whole split."""

    protocols: list[str]
    split: str
    grouping: str | None
    groups: list[str]
    what: str
    reason: str


@dataclass
class Findings:
    # For "all", and for each split.
    sizes: dict[str, Size] = field(default_factory=dict)
    # The number of utterances that have each reference or medium.
    fields: dict[str, int] = field(default_factory=dict)
    groups: dict[str, dict[str, int]] = field(default_factory=dict)
    # For each protocol, what stands in its way.
    protocols: dict[str, list[str]] = field(default_factory=dict)
    unshown: list[Unshown] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def read_with_faults(location: Path, faults: Faults) -> TestSet | None:
    """The manifest's lines that parse, if any do."""
    try:
        return read_test_set(location, on_fault=lambda refusal: faults.append(refusal.message))
    except Refusal as refusal:
        if not faults:  # Otherwise it only says that no line is left.
            faults.append(refusal.message)
    return None


def check_test_set(
    location: Path, protocol: str | None, min_group_size: int, jobs: int, progress: Progress
) -> Findings:
    findings, faults = Findings(), Faults()
    if test_set := read_with_faults(location, faults):
        seconds = inspect_media(test_set, faults, jobs, progress, {})
        _describe(findings, test_set, seconds)
        for name in [protocol] if protocol else PROTOCOLS:
            findings.protocols[name] = list(_obstacles(PROTOCOLS[name], test_set, in_full=bool(protocol)))
        if protocol:
            for obstacle in findings.protocols[protocol]:
                faults.add("cannot_serve", "For %(name)s: %(obstacle)s", name=protocol, obstacle=obstacle)
        elif all(findings.protocols.values()):
            faults.add("cannot_serve", "No protocol can use this test set.")
        findings.unshown = list(_unshown_by_protocol(findings, test_set, min_group_size))
    findings.faults = list(dict.fromkeys(map(str, faults)))
    return findings


def size_of(test_set: TestSet, rows: Sequence[int], seconds: Sequence[float | None] = ()) -> Size:
    speakers = {test_set.utterances[row].get("speaker") for row in rows} - {None}
    known = [length for row in rows if seconds and (length := seconds[row]) is not None]
    return Size(len(rows), len(speakers), sum(known) / 3600 if known else None)


def _describe(findings: Findings, test_set: TestSet, seconds: Sequence[float | None]) -> None:
    rows = {"all": list(range(len(test_set)))} | {split: test_set.rows_in(split) for split in SPLITS}
    findings.sizes = {name: size_of(test_set, some, seconds) for name, some in rows.items() if some}
    for name in ("text", *MEDIA_FIELDS):
        if count := len(test_set) - test_set.column(name).count(None):
            findings.fields[name] = count
    bins = usual_bins(test_set.group_fields, test_set)
    for name in test_set.group_fields:
        if name != "split":
            partition = Grouping((name,), bins).partition(test_set)
            findings.groups[name] = dict(zip(_labels(partition), partition.sizes, strict=True))
    if not rows[SAMPLE]:
        findings.notices.append("There is no sample split, so a track will take no bundles by default.")
    if "speaker" not in test_set.group_fields:
        findings.notices.append("With no speakers, intervals treat utterances as independent: too narrow.")


def _obstacles(protocol: AnyProtocol, test_set: TestSet, in_full: bool) -> Iterator[str]:
    """Why a track would be refused. `in_full` names every utterance that lacks a field."""
    try:
        require_public_split(test_set)
    except Refusal as refusal:
        yield str(refusal)
    lacks_fields = False
    for name in needed_fields(protocol):
        ids = [utterance["id"] for utterance in test_set.utterances if name not in utterance]
        lacks_fields |= bool(ids)
        if len(ids) == len(test_set):
            yield f'No utterance has "{name}".'
        elif in_full:
            yield from (f'{quote(id_)} has no "{name}".' for id_ in ids)
        elif ids:
            yield f'Some utterances have no "{name}" ({len(ids):,}): {quote_first(ids)}'
    for name in protocol.inputs:
        for path in dict.fromkeys(references_among(test_set, name)):
            yield f"{quote(path)} is a reference, and also an input that entrants get."
    if lacks_fields:
        return
    if protocol.takes_audio:
        yield from _extraction_obstacles(protocol, test_set)
        return
    for split in filter(test_set.rows_in, RANKED_SPLITS):
        try:
            protocol.check_references(test_set.only(split))
        except Refusal as refusal:
            yield f"In the {split} split: {refusal}"


def _extraction_obstacles(protocol: AnyProtocol, test_set: TestSet) -> Iterator[str]:
    ranked = test_set.only(*RANKED_SPLITS)
    reasons = protocol.unavailable(ranked, DEFAULT_JUDGES, protocol.ranking_keys(ranked, DEFAULT_JUDGES))
    yield from (str(reason) for reason in reasons.values() if reason.code in LACKING_REFERENCES)


def _unshown_by_protocol(findings: Findings, test_set: TestSet, least: int) -> Iterator[Unshown]:
    by_groups: dict[tuple[str, ...], list[str]] = {}
    for name, obstacles in findings.protocols.items():
        if not obstacles:
            by_groups.setdefault(PROTOCOLS[name].groups, []).append(name)
    for names, protocols in by_groups.items():
        groupings = [Grouping.named(n, usual_bins(names, test_set)) for n in usual_groups(names, test_set)]
        for split in filter(test_set.rows_in, RANKED_SPLITS):
            for grouping, groups, what, reason in _unshown(test_set.only(split), groupings, least):
                yield Unshown(protocols, split, grouping, groups, what, reason)


def _unshown(
    test_set: TestSet, groupings: Sequence[Grouping], least: int
) -> Iterator[tuple[str | None, list[str], str, str]]:
    units = units_of(test_set)
    too_few = f"fewer than {FEWEST_UNITS} {'speakers' if test_set.has_speakers else 'utterances'}"
    too_small = f"{'a speaker has ' if test_set.has_speakers else ''}too few utterances to hide one's score"

    def why_no_interval(rows: np.ndarray) -> str | None:
        sizes, outside = sizes_of_units(units, rows)
        if len(sizes) < FEWEST_UNITS:
            return too_few
        return None if intervals_are_safe(sizes, outside, least) else too_small

    if reason := why_no_interval(np.arange(len(units))):
        yield None, [], "intervals", reason
    if test_set.has_speakers and not speaker_statistics_are_safe(SPEAKERS.partition(test_set).sizes, least):
        yield None, [], "statistics over speakers", f"a speaker has fewer than {least} utterances"
    partitions = [grouping.partition(test_set) for grouping in groupings]
    for grouping, partition, shown in zip(
        groupings, partitions, showable_groups(partitions, least), strict=True
    ):
        found: dict[tuple[str, str], list[str]] = {}
        for label, rows, is_shown in zip(_labels(partition), partition.rows, shown, strict=True):
            if len(rows) < least:
                found.setdefault(("scores", f"fewer than {least} utterances"), []).append(label)
            elif not is_shown:
                found.setdefault(("scores", "they would give away a small group's"), []).append(label)
            elif grouping.name != "speaker" and (reason := why_no_interval(rows)):
                found.setdefault(("intervals", reason), []).append(label)
        yield from ((grouping.name, labels, what, reason) for (what, reason), labels in found.items())


def _labels(partition: Partition) -> list[str]:
    return [",".join(group) for group in partition.groups]
