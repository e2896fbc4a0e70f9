"""Prints what the commands that need no server found."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence

from evaluator.checkpoints.missing_video import CONDITIONS
from evaluator.checkpoints.profile import Profile
from evaluator.comparing import P_VALUE, Comparison
from evaluator.messages import printable
from evaluator.protocols.base import Metric, Scores
from evaluator.report import Report, name_splits


def print_json(found: Mapping[str, object]) -> None:
    print(json.dumps(found))


def print_tables(report: Report) -> None:
    protocol = report.protocol
    declared = ", ".join(f"{key}={str(value).lower()}" for key, value in report.declarations.items())
    scored = f"{name_splits(report.test_set['splits'])}: {report.size:,} utterances"
    print(f"Protocol {protocol.name} on the {scored}" + (f" ({declared})\n" if declared else "\n"))
    metrics = report.plan.describe(protocol, list(report.metrics))
    print_aligned(
        (
            [f"{m.label} {m.arrow}", m.format(report.metrics[m.key]), _explain(m, report.was_run)]
            for m in metrics
        ),
        "<><",
    )
    for metric in report.plan.describe(protocol, list(report.intervals)):
        unit = "speakers" if report.results.test_set.has_speakers else "utterances"
        print(
            f"95% interval of {metric.label}, over {unit}: "
            f"[{metric.format_range(report.intervals[metric.key])}]"
        )
    keys_by_reason: dict[str, list[str]] = {}
    for key, reason in report.unavailable.items():
        keys_by_reason.setdefault(str(reason), []).append(key)
    for text, keys in keys_by_reason.items():
        print(f"Unavailable: {', '.join(keys)}. {text}")

    columns = [metric for metric in metrics if metric.key in protocol.group_columns] or metrics
    for name, groups in report.groups.items():
        _print_groups(name, groups, columns)
    if report.scopes:
        _print_groups("scope", report.scopes, columns)
    if report.missing_video:
        by_title = {str(CONDITIONS[name].title): scores for name, scores in report.missing_video.items()}
        measured = [metric for metric in columns if metric.key in report.missing_video["all"]]
        _print_groups("missing video", {"None": report.metrics} | by_title, measured)
    if report.utterances:
        _print_groups("utterance", report.utterances, columns)
    for notice in report.notices:
        print(f"Notice: {notice}", file=sys.stderr)


def print_comparison(found: Comparison, name_a: str, name_b: str) -> None:
    metric, test, t_test = found.metric, found.sign_flip, found.paired_t
    print(printable(found.verdict(name_a, name_b)) + "\n")
    relative = "" if found.relative_percent is None else f"{found.relative_percent:+.2f}% of B"
    rows = [
        ["A", metric.format(found.a), printable(name_a)],
        ["B", metric.format(found.b), printable(name_b)],
    ]
    rows.append(["A − B", metric.format(found.difference), relative])
    if test:
        units = f"{found.units:,} {'speakers' if found.by_speaker else 'utterances'}"
        rows.append(["95% interval", f"[{metric.format_range(test.interval)}]", ""])
        rows.append(
            [
                "Sign-flip p",
                P_VALUE.format(test.p),
                f"over {units}, {'exact' if test.is_exact else 'sampled'}, uncorrected",
            ]
        )
    if t_test:
        rows.append(["Paired t-test p", P_VALUE.format(t_test.p), f"t = {t_test.t:.4f}, df = {t_test.df}"])
    print_aligned(rows, "<><")
    for name, shares in found.shares.items():
        print()
        body = [
            [printable(",".join(s.group)), *map(metric.format, (s.a, s.b, s.difference, s.contribution))]
            for s in sorted(shares, key=lambda share: -abs(share.contribution))
        ]
        print_aligned([[printable(name), "A", "B", "A − B", "Contribution"], *body], "<>>>>")


def print_profile(profile: Profile) -> None:
    print_aligned(([figure.label, figure.value, figure.remark] for figure in profile.figures()), "<><")


def _explain(metric: Metric, was_run: bool) -> str:
    remark = "self-reported" if metric.self_reported and not was_run else metric.judge
    return metric.description + (f" ({remark})" if remark else "")


def _print_groups(name: str, groups: Mapping[str, Scores], columns: Sequence[Metric]) -> None:
    header = [printable(name), *(f"{metric.label} {metric.arrow}".strip() for metric in columns)]
    rows = [
        [printable(label), *(m.format(scores.get(m.key)) for m in columns)]
        for label, scores in groups.items()
    ]
    print()
    print_aligned([header, *rows], "<" + ">" * len(columns))


def print_aligned(rows: Iterable[Sequence[str]], alignments: str) -> None:
    """Rich's tables take a millisecond a row, and there can be a row for every utterance."""
    from rich.cells import cell_len

    measured = [[(cell, len(cell) if cell.isascii() else cell_len(cell)) for cell in row] for row in rows]
    widths = [max(size for _, size in column) for column in zip(*measured, strict=True)]
    for row in measured:
        cells = (
            cell + " " * (width - size) if alignment == "<" else " " * (width - size) + cell
            for (cell, size), width, alignment in zip(row, widths, alignments, strict=True)
        )
        print("  ".join(cells).rstrip())
