"""`realssa-real`: real recordings with no clean target, ranked by the mean of three ranks."""

from collections.abc import Mapping, Sequence

from evaluator.messages import gettext_noop
from evaluator.protocols.base import Metric, Placing, Scores
from evaluator.protocols.extraction import ExtractionProtocol
from evaluator.protocols.extraction_metrics import REFERENCE_FREE_METRICS, REFERENCE_FREE_STAGES
from evaluator.statistics.ranks import mean_ranks
from evaluator.testset import TestSet

QUALITY, INTELLIGIBILITY, SPEAKER = ("dnsmos_ovrl", "nisqa_mos"), ("wer", "cer"), ("speaker_similarity",)
MOST_POINTS_WORSE_THAN_MIXTURE = 10
# Silence scores 100, which is within 10 points of a hard enough mixture, and can win on quality.
UNINTELLIGIBLE = 90


class RealExtraction(ExtractionProtocol):
    name = "realssa-real"
    version = 1
    summary = gettext_noop(
        "There is no clean target, and any clean speech can win on quality alone. So entries are ranked by "
        "the mean of three ranks: quality, intelligibility and speaker."
    )
    is_pooled = True
    demotion_note = gettext_noop(
        "Listed below the others: its error rate is over 10 points worse than the unprocessed mixture's, or "
        "90 percent or more."
    )
    metrics = (
        Metric(
            "mean_rank",
            gettext_noop("Mean rank"),
            gettext_noop(
                "Mean of the ranks for quality, intelligibility and speaker, among this board's entries"
            ),
            "lower",
        ),
        *REFERENCE_FREE_METRICS,
    )
    stages = REFERENCE_FREE_STAGES
    group_columns = (*QUALITY, *INTELLIGIBILITY, *SPEAKER, "sync_confidence")
    board_columns = ("mean_rank", *group_columns)

    def ranking_keys(self, test_set: TestSet, judges: Mapping[str, str]) -> list[str]:
        from evaluator.extraction.availability import error_rate_keys

        quality = QUALITY if judges["nisqa"] else QUALITY[:1]
        return [*quality, *(error_rate_keys(test_set) or ["wer"]), *SPEAKER]

    def place(self, pool: Sequence[Scores], baseline: Scores, ranking: Sequence[str]) -> list[Placing]:
        def lower_first(metric: Metric) -> list[float]:
            return [(1 if metric.better == "lower" else -1) * (scores[metric.key] or 0) for scores in pool]

        # A group may have utterances in only one of the test set's languages.
        present = [key for key in ranking if pool[0][key] is not None]
        categories = [[key for key in keys if key in present] for keys in (QUALITY, INTELLIGIBILITY, SPEAKER)]
        values = mean_ranks([list(map(lower_first, self.select(keys))) for keys in categories if keys])
        return [
            Placing(value, _is_demoted(scores, baseline)) for value, scores in zip(values, pool, strict=True)
        ]


def _is_demoted(scores: Scores, baseline: Scores) -> bool:
    def is_too_high(rate: float, of_mixture: float | None) -> bool:
        worse_by = 0 if of_mixture is None else round(rate - of_mixture, 9)
        return rate >= UNINTELLIGIBLE or worse_by > MOST_POINTS_WORSE_THAN_MIXTURE

    return any(
        is_too_high(rate, baseline.get(key))
        for key in INTELLIGIBILITY
        if (rate := scores.get(key)) is not None
    )
