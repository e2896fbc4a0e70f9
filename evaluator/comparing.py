"""Whether one entry's lead over another is real, and where it comes from."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from evaluator.groups import Grouping
from evaluator.messages import Message, Refusal, Translate, gettext_noop, message, quote
from evaluator.protocols.base import Metric
from evaluator.results import Results
from evaluator.statistics.flips import ALPHA, FEWEST_UNITS, SignFlip, sign_flip
from evaluator.statistics.paired import PairedT, paired_t_test

P_VALUE = Metric("p", "p", "", decimals=4, is_p_value=True)


@dataclass(frozen=True)
class Share:
    """One group's part. The contributions of a grouping add up to the whole difference."""

    group: tuple[str, ...]
    utterances: int
    a: float
    b: float
    contribution: float

    @property
    def difference(self) -> float:
        return self.a - self.b


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    a: float
    b: float
    units: int
    by_speaker: bool
    sign_flip: SignFlip | None
    paired_t: PairedT | None
    shares: dict[str, list[Share]]
    # Why there is no test, where there is none.
    obstacle: Message | None

    @property
    def difference(self) -> float:
        return self.a - self.b

    @property
    def relative_percent(self) -> float | None:
        """Of B. Only an error rate has a zero that makes this mean something."""
        return 100 * self.difference / self.b if self.metric.better == "lower" and self.b else None

    def verdict(self, name_a: str = "A", name_b: str = "B", translate: Translate = str) -> str:
        if self.sign_flip is None:
            return self.obstacle.render(translate) if self.obstacle else ""
        a_leads = (self.difference < 0) == (self.metric.better == "lower")
        ahead, behind = (name_a, name_b) if a_leads else (name_b, name_a)
        if self.sign_flip.p <= ALPHA:
            template = gettext_noop(
                "%(ahead)s is better than %(behind)s by %(gap)s in %(metric)s, which is unlikely to be "
                "chance (%(p)s)."
            )
        else:
            template = gettext_noop(
                "%(ahead)s and %(behind)s cannot be told apart: a gap of %(gap)s in %(metric)s could be "
                "chance (%(p)s)."
            )
        p = P_VALUE.format(self.sign_flip.p)
        values = {"gap": self.metric.format(abs(self.difference)), "metric": translate(self.metric.label)}
        return translate(template) % (
            values | {"ahead": ahead, "behind": behind, "p": f"p < {p[1:]}" if "<" in p else f"p = {p}"}
        )

    def to_json(self, name_a: str = "A", name_b: str = "B", translate: Translate = str) -> dict[str, Any]:
        test = self.sign_flip
        return {
            "metric": self.metric.key,
            "decimals": self.metric.decimals,
            "names": [name_a, name_b],
            "a": self.a,
            "b": self.b,
            "difference": self.difference,
            "relative_percent": self.relative_percent,
            "interval": list(test.interval) if test else None,
            "sign_flip": {"p": test.p, "exact": test.is_exact} if test else None,
            "paired_t": asdict(self.paired_t) if self.paired_t else None,
            "unit": "speaker" if self.by_speaker else "utterance",
            "units": self.units,
            "verdict": self.verdict(name_a, name_b, translate),
            "groups": {
                name: {
                    ",".join(share.group): {
                        key: getattr(share, key)
                        for key in ("utterances", "a", "b", "difference", "contribution")
                    }
                    for share in shares
                }
                for name, shares in self.shares.items()
            },
        }


def too_few(units: int, by_speaker: bool) -> Message:
    speakers = gettext_noop(
        "There are too few speakers (%(count)s) to tell a difference from chance. That takes at least "
        "%(least)s."
    )
    utterances = gettext_noop(
        "There are too few utterances (%(count)s) to tell a difference from chance. That takes at least "
        "%(least)s."
    )
    return message(
        "too_few_speakers", speakers if by_speaker else utterances, count=units, least=FEWEST_UNITS
    )


def compare_results(a: Results, b: Results, metric: Metric, groupings: Sequence[Grouping]) -> Comparison:
    """Both are of the same utterances. The difference is A minus B."""
    units_a, units_b = a.by_unit(metric.key), b.by_unit(metric.key)
    if units_a is None or units_b is None or not units_a[1].sum():
        template = gettext_noop(
            "%(key)s cannot be compared: one of the two lacks it, or it is not a sum over utterances."
        )
        raise Refusal("not_comparable", template, key=quote(metric.key))
    (sums_a, weights), (sums_b, _) = units_a, units_b
    test, by_speaker, units = (
        sign_flip(sums_a - sums_b, weights),
        a.test_set.has_speakers,
        int(np.count_nonzero(weights)),
    )
    rates = (sums[weights > 0] / weights[weights > 0] for sums in (sums_a, sums_b))
    return Comparison(
        metric,
        float(sums_a.sum() / weights.sum()),
        float(sums_b.sum() / weights.sum()),
        units,
        by_speaker,
        test,
        paired_t_test(*rates) if test else None,
        {grouping.name: _shares(a, b, metric.key, grouping) for grouping in groupings},
        None if test else too_few(units, by_speaker),
    )


def _shares(a: Results, b: Results, key: str, grouping: Grouping) -> list[Share]:
    partition = grouping.partition(a.test_set)
    (sums_a, weights), (sums_b, _) = (
        results.ratio_by(key, partition) or (np.zeros(0),) * 2 for results in (a, b)
    )
    rows = zip(
        partition.groups, partition.sizes, sums_a.tolist(), sums_b.tolist(), weights.tolist(), strict=True
    )
    whole = float(weights.sum())
    return [
        Share(group, size, of_a / weight, of_b / weight, (of_a - of_b) / whole)
        for group, size, of_a, of_b, weight in rows
        if weight
    ]
