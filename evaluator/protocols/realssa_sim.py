"""`realssa-sim`: target speaker extraction with clean targets, ranked by mean SI-SNR improvement."""

from evaluator.messages import gettext_noop
from evaluator.protocols.extraction import ExtractionProtocol
from evaluator.protocols.extraction_metrics import (
    INTRUSIVE_METRICS,
    INTRUSIVE_STAGES,
    REFERENCE_FREE_METRICS,
    REFERENCE_FREE_STAGES,
)


class SimulatedExtraction(ExtractionProtocol):
    name = "realssa-sim"
    version = 1
    summary = gettext_noop(
        "Ranked by the mean improvement in SI-SNR over the mixture. Outputs are not realigned."
    )
    metrics = (*INTRUSIVE_METRICS, *REFERENCE_FREE_METRICS)
    stages = (*INTRUSIVE_STAGES, *REFERENCE_FREE_STAGES)
    board_columns = (
        "si_snri",
        "sdri",
        "pesq",
        "estoi",
        "dnsmos_ovrl",
        "wer",
        "cer",
        "speaker_similarity",
        "sync_confidence",
    )
    group_columns = (
        "si_snri",
        "sdri",
        "pesq",
        "stoi",
        "estoi",
        "dnsmos_ovrl",
        "wer",
        "cer",
        "speaker_similarity",
        "sync_confidence",
    )
