"""The outcome of scoring locally: overall, by group and by utterance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from evaluator.declarations import Declarations
from evaluator.groups import Grouping, usual_bins, usual_groups
from evaluator.messages import Message, gettext_noop, message
from evaluator.plan import Plan
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import Metric, Scores
from evaluator.results import Results
from evaluator.statistics.flips import Interval
from evaluator.testset import TestSet

if TYPE_CHECKING:
    from evaluator.analysis import Analysis

MOST_GROUPS_UNASKED = 50


@dataclass(frozen=True)
class Report:
    protocol: AnyProtocol
    plan: Plan
    declarations: Declarations
    size: int
    metrics: Scores
    groups: dict[str, dict[str, Scores]]
    utterances: dict[str, Scores] | None
    notices: list[Message]
    unavailable: dict[str, Message]
    results: Results
    intervals: dict[str, Interval]
    # Its name, the hash of its manifest, and the splits that were scored.
    test_set: dict[str, Any] = field(default_factory=dict)
    analysis: "Analysis | None" = None
    # For a bundle: the overall scores with each adaptation scope, and in each condition, that was asked for.
    was_run: bool = False
    scopes: dict[str, Scores] = field(default_factory=dict)
    missing_video: dict[str, Scores] = field(default_factory=dict)

    @property
    def leading_metric(self) -> Metric | None:
        """The first that was measured and has a value for each utterance, those that rank first."""
        keys = [
            key
            for key in (*self.plan.ranking, *self.metrics)
            if key in self.metrics and self.protocol.is_ratio(key)
        ]
        return self.plan.describe(self.protocol, keys)[0] if keys else None

    def to_json(self) -> dict[str, Any]:
        report = {
            "protocol": self.protocol.name,
            "protocol_version": self.protocol.version,
            "test_set": self.test_set,
            "declarations": self.declarations,
            "judges": self.plan.identities,
            "metrics": self.metrics,
            "intervals": self.intervals,
            "groups": self.groups,
            "notices": list(map(str, self.notices)),
            "unavailable": {key: str(reason) for key, reason in self.unavailable.items()},
        }
        if self.utterances is not None:
            report["utterances"] = [{"id": id_, **scores} for id_, scores in self.utterances.items()]
        further = {"scopes": self.scopes, "missing_video": self.missing_video}
        return report | {key: scores for key, scores in further.items() if scores}


def name_splits(splits: Sequence[str]) -> str:
    return " and ".join(splits) + (" splits" if len(splits) > 1 else " split")


def build_report(
    results: Results,
    plan: Plan,
    notices: list[Message],
    groupings: Sequence[Grouping],
    asked_for: Sequence[str],
    utterances: bool,
) -> Report:
    test_set = results.test_set

    def keep(scores: Scores) -> Scores:
        return {key: scores[key] for key in plan.metrics if key in scores}

    by_group = {}
    for grouping in groupings:
        partition = grouping.partition(test_set)
        labels = [",".join(group) for group in partition.groups]
        by_group[grouping.name] = dict(zip(labels, map(keep, results.by_group(partition)), strict=True))

    overall = results.overall()
    not_in_upload = message("not_in_upload", gettext_noop("This upload alone does not give this metric."))
    absent = dict.fromkeys([key for key in asked_for if key not in overall.scores], not_in_upload)
    by_utterance = zip(test_set.ids, map(keep, results.by_utterance()), strict=True) if utterances else None
    return Report(
        results.protocol,
        plan,
        results.declarations,
        len(test_set),
        keep(overall.scores),
        by_group,
        None if by_utterance is None else dict(by_utterance),
        notices,
        absent
        | plan.unavailable
        | {k: reason for k, reason in overall.unavailable.items() if k in plan.metrics},
        results,
        results.intervals([key for key in plan.ranking if key in plan.metrics]),
    )


def choose_groupings(
    protocol: AnyProtocol, test_set: TestSet, names: Sequence[str] | None, bins: Mapping[str, Sequence[float]]
) -> list[Grouping]:
    """Those named, or else the protocol's own and every field with few values."""

    def is_worth_showing(name: str) -> bool:
        values = set(test_set.splits if name == "split" else test_set.column(name))
        return len(values) > 1 if name in ("split", "language") else len(values) <= MOST_GROUPS_UNASKED

    bins = {**usual_bins(protocol.groups, test_set), **bins}
    if not names:
        usual = usual_groups(protocol.groups, test_set)
        others = [name for name in test_set.group_fields if name not in usual and is_worth_showing(name)]
        names = list(dict.fromkeys([*usual, *bins, *others]))
    groupings = [Grouping.named(name, bins) for name in names]
    for grouping in groupings:
        grouping.check(test_set)
    return groupings
