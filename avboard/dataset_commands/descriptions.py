"""Prints what `import`, `check` and `split` found."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING

from evaluator.messages import printable, quote_first

if TYPE_CHECKING:
    from evaluator.datasets.checking import Findings, Size
    from evaluator.datasets.importers.draft import Imported
    from evaluator.datasets.splitting import SplitSet

MOST_GROUPS_SHOWN = 12


def print_imported(imported: "Imported") -> None:
    print(
        f"Made {imported.folder}. Utterances: {imported.utterances:,}. Speakers: {imported.speakers:,}. "
        f"Hours: {imported.hours:.2f}."
    )
    _print_notices(imported.notices)


def print_split(made: "SplitSet") -> None:
    print(f"Made {made.folder}.")
    _print_sizes(made.sizes)
    print(f"The seed is {made.seed}. Keep it secret: it tells which utterances are private.")
    if made.mapping:
        print(f"The original ids are in {made.mapping}. Keep it secret: it cannot be made again.")
    _print_notices(made.notices)


def print_findings(findings: "Findings") -> None:
    if not findings.sizes:
        return
    _print_sizes(findings.sizes)
    print(f"\nFields: {_counts(findings.fields) or 'none'}")
    for name, sizes in findings.groups.items():
        print(f"Groups by {printable(name)} ({len(sizes):,}): {_counts(sizes)}")
    print()
    for name, obstacles in findings.protocols.items():
        print(f"{name}: " + (f"no. {' '.join(obstacles[:3])}" if obstacles else "yes"))
    protocols = None
    for item in findings.unshown:
        if item.protocols != protocols:
            print(f"\nA board of {' or '.join(protocols := item.protocols)} would show no")
        groups = f", by {item.grouping} ({len(item.groups):,}): {quote_first(item.groups)}" * bool(
            item.grouping
        )
        print(f"  {item.what} in {item.split}{groups} ({item.reason})")
    print()
    _print_notices(findings.notices)
    if not findings.faults:
        print("No faults.")


def _print_sizes(sizes: Mapping[str, "Size"]) -> None:
    has_hours = any(size.hours is not None for size in sizes.values())
    print(f"{'Split':8}{'Utterances':>12}{'Speakers':>10}" + f"{'Hours':>9}" * has_hours)
    for name, size in sizes.items():
        print(f"{name:8}{size.utterances:12,}{size.speakers:10,}" + f"{size.hours or 0:9.2f}" * has_hours)


def _counts(counts: Mapping[str, int]) -> str:
    shown = [f"{printable(name)} ({count:,})" for name, count in islice(counts.items(), MOST_GROUPS_SHOWN)]
    return ", ".join(shown + ["…"] * (len(counts) > len(shown)))


def _print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"Notice: {printable(notice)}")
