"""The papers' result tables, as they were printed. No one here has verified them."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from evaluator.messages import gettext_noop
from evaluator.protocols import PROTOCOLS
from evaluator.protocols.base import Metric, Scores

LUO = "Luo, Wang, Yang, Ni and Shan. Journal of Image and Graphics 31(9), 2026. doi:10.11834/jig.250392"
WANG = (
    "Wang, Wang, Zhou, Zhao and Qin. Advancing Sentence-Level Dysarthric Audio-Visual Speech Recognition via "
    "Test-Time Adaptation"
)
SANG = "Sang, Li, Li, Huang and Hu. arXiv:2610.32749, and its project README"

STEPS = {f"steps_{count}": f"cer_steps_{count}" for count in (0, 1, 3, 5, 10)} | {
    "printed_delta": "cer_best_reduction"
}
COSTS = ("trainable_params_m", "macs_g", "cpu_ms", "gpu_ms")
# What the protocols do not measure, or measure with a judge of their own.
OTHER_COLUMNS = {
    "trainable_params_m": gettext_noop("Trainable parameters, in millions"),
    "macs_g": gettext_noop("MACs, in billions"),
    "cpu_ms": gettext_noop("CPU latency, in ms"),
    "gpu_ms": gettext_noop("GPU latency, in ms"),
    "real_wer": gettext_noop("WER, by an unstated judge"),
    "real_speaker_similarity": gettext_noop("Similarity, by an unstated judge"),
    "utterances": gettext_noop("Utterances"),
    "baseline": gettext_noop("Baseline WER"),
    "memory_static": gettext_noop("WER with static prompts"),
    "memory_static_dynamic": gettext_noop("WER with static and dynamic prompts"),
}


@dataclass(frozen=True)
class PublishedTable:
    """`title` and `note` are marked for translation."""

    protocol: str
    title: str
    citation: str
    file: str
    labels: tuple[str, ...]
    # The key of each of the file's columns that is shown.
    keys: Mapping[str, str]
    note: str = ""

    @property
    def columns(self) -> list[Metric]:
        own = {metric.key: metric for metric in PROTOCOLS[self.protocol].metrics}
        printed = {
            key: max(len(row[name].partition(".")[2]) for row in _read(self.file))
            for name, key in self.keys.items()
        }
        return [
            Metric(key, own[key].label, own[key].description, own[key].better, decimals)
            if key in own
            else Metric(key, OTHER_COLUMNS[key], "", decimals=decimals)
            for key, decimals in printed.items()
        ]

    @property
    def rows(self) -> list[tuple[str, Scores]]:
        return [
            (
                ", ".join(row[label] for label in self.labels),
                {key: float(row[name]) if row[name] else None for name, key in self.keys.items()},
            )
            for row in _read(self.file)
        ]


def _as_named(*names: str) -> dict[str, str]:
    return {name: name for name in names}


TABLES = (
    PublishedTable(
        "lrs2-id", gettext_noop("LRS2-ID"), LUO, "lrs2id_wer", ("system", "year"), _as_named("wer")
    ),
    PublishedTable(
        "lrs2-id",
        gettext_noop("LRS2-ID, by speaker"),
        LUO,
        "lrs2id_wer_by_speaker",
        ("speaker",),
        _as_named("utterances", "baseline", "memory_static", "memory_static_dynamic"),
    ),
    PublishedTable(
        "cdsd-tta",
        gettext_noop("CDSD: CER by speaker and system"),
        WANG,
        "cdsd_cer_by_speaker",
        ("speaker", "system"),
        STEPS,
        gettext_noop(
            "Speaker 06, AS-2, 10 steps is printed as 1.0, which contradicts its own row, so it is left out."
        ),
    ),
    PublishedTable(
        "cdsd-tta",
        gettext_noop("CDSD, speaker 01: CER by system and scope"),
        WANG,
        "cdsd_cer_by_scope_speaker01",
        ("system", "scope"),
        STEPS,
    ),
    PublishedTable(
        "realssa-sim",
        gettext_noop("RealSSA-Sim"),
        SANG,
        "realssa",
        ("system",),
        {"sim_si_snri": "si_snri", "sim_printed_sdri": "snri"} | _as_named(*COSTS),
        gettext_noop(
            "The printed SDRi stands under SNRi, which is what the released code computes. The "
            "latencies come from different GPUs."
        ),
    ),
    PublishedTable(
        "realssa-real",
        gettext_noop("RealSSA-Real"),
        SANG,
        "realssa",
        ("system",),
        {"real_dnsmos": "dnsmos_ovrl_speechmos"} | _as_named("real_wer", "real_speaker_similarity"),
        gettext_noop(
            "The printed DNSMOS is speechmos's, which skips windows. The judges behind WER and "
            "similarity are not stated."
        ),
    ),
)


def tables_for(protocol: str) -> list[PublishedTable]:
    return [table for table in TABLES if table.protocol == protocol]


@cache
def _read(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
