"""The metrics of extracted speech, and the stages that measure them, quickest first."""

from evaluator.messages import gettext_noop
from evaluator.protocols.base import Metric, Stage

SEPARATION = (
    Metric(
        "si_snri",
        gettext_noop("SI-SNRi"),
        gettext_noop("Scale-invariant SNR of the output minus the mixture's, in dB"),
        "higher",
    ),
    Metric(
        "si_snr",
        gettext_noop("SI-SNR"),
        gettext_noop("Scale-invariant signal-to-noise ratio, in dB"),
        "higher",
    ),
    Metric(
        "snri",
        gettext_noop("SNRi"),
        gettext_noop("Plain SNR of the output minus the mixture's, in dB"),
        "higher",
    ),
    Metric(
        "snr",
        gettext_noop("SNR"),
        gettext_noop("Plain signal-to-noise ratio, in dB. Some papers print it as SDR"),
        "higher",
    ),
)
SDR = (
    Metric(
        "sdri", gettext_noop("SDRi"), gettext_noop("SDR of the output minus the mixture's, in dB"), "higher"
    ),
    Metric(
        "sdr",
        gettext_noop("SDR"),
        gettext_noop("BSS Eval signal-to-distortion ratio with 512 taps, in dB"),
        "higher",
    ),
)
STOI = (
    Metric(
        "stoi",
        gettext_noop("STOI"),
        gettext_noop("Short-time objective intelligibility"),
        "higher",
        decimals=3,
    ),
    Metric(
        "estoi",
        gettext_noop("ESTOI"),
        gettext_noop("Extended short-time objective intelligibility"),
        "higher",
        decimals=3,
    ),
)
PESQ = (Metric("pesq", gettext_noop("PESQ"), gettext_noop("Wide-band PESQ, as MOS-LQO"), "higher"),)
DNSMOS = tuple(
    Metric(key, label, description, "higher", decimals=3)
    for key, label, description in (
        (
            "dnsmos_ovrl",
            gettext_noop("DNSMOS"),
            gettext_noop("DNSMOS P.835 overall quality, with every window scored"),
        ),
        ("dnsmos_sig", gettext_noop("DNSMOS speech"), gettext_noop("DNSMOS P.835 speech quality")),
        ("dnsmos_bak", gettext_noop("DNSMOS background"), gettext_noop("DNSMOS P.835 background quality")),
        ("dnsmos_p808", gettext_noop("DNSMOS P.808"), gettext_noop("DNSMOS P.808 quality")),
        (
            "dnsmos_ovrl_speechmos",
            gettext_noop("DNSMOS as in speechmos"),
            gettext_noop("speechmos's own value, which skips windows"),
        ),
    )
)
SPEAKER = (
    Metric(
        "speaker_similarity",
        gettext_noop("Similarity"),
        gettext_noop("100 × the cosine between the output's voice and the target speaker's"),
        "higher",
        judge_kind="speaker",
    ),
)
NISQA = tuple(
    Metric(key, label, description, "higher", decimals=3, judge_kind="nisqa")
    for key, label, description in (
        ("nisqa_mos", gettext_noop("NISQA"), gettext_noop("NISQA overall quality")),
        ("nisqa_noisiness", gettext_noop("NISQA noisiness"), gettext_noop("Freedom from noise")),
        ("nisqa_discontinuity", gettext_noop("NISQA discontinuity"), gettext_noop("Freedom from gaps")),
        ("nisqa_coloration", gettext_noop("NISQA coloration"), gettext_noop("Freedom from coloration")),
        ("nisqa_loudness", gettext_noop("NISQA loudness"), gettext_noop("Fitness of the level")),
    )
)
SYNC = (
    Metric(
        "sync_confidence",
        gettext_noop("Sync confidence"),
        gettext_noop("How clearly the output matches the target's lips at one offset, by SyncNet"),
        "higher",
        judge_kind="syncnet",
    ),
    Metric(
        "sync_distance",
        gettext_noop("Sync distance"),
        gettext_noop("SyncNet's distance between the output and the target's lips, at the best offset"),
        "lower",
        judge_kind="syncnet",
    ),
)
ERROR_RATES = (
    Metric(
        "wer",
        gettext_noop("WER"),
        gettext_noop("Word error rate of the ASR judge, in percent"),
        "lower",
        judge_kind="asr",
    ),
    Metric(
        "cer",
        gettext_noop("CER"),
        gettext_noop("Character error rate of the ASR judge, in percent"),
        "lower",
        judge_kind="asr",
    ),
)

INTRUSIVE_METRICS = (*SEPARATION, *SDR, *STOI, *PESQ)
REFERENCE_FREE_METRICS = (*DNSMOS, *ERROR_RATES, *SPEAKER, *NISQA, *SYNC)
IMPROVEMENT_KEYS = ("si_snri", "snri", "sdri")


def _keys(metrics: tuple[Metric, ...]) -> tuple[str, ...]:
    return tuple(metric.key for metric in metrics)


INTRUSIVE_STAGES = (
    Stage("separation", gettext_noop("SI-SNR"), _keys(SEPARATION), "cpu", seconds_per_shard=5000),
    Stage("sdr", gettext_noop("SDR"), _keys(SDR), "cpu", seconds_per_shard=5000),
    Stage("stoi", gettext_noop("STOI"), _keys(STOI), "cpu", seconds_per_shard=5000),
    Stage("pesq", gettext_noop("PESQ"), _keys(PESQ), "cpu", seconds_per_shard=1500),
)
REFERENCE_FREE_STAGES = (
    Stage("dnsmos", gettext_noop("DNSMOS"), _keys(DNSMOS), "cpu", seconds_per_shard=1000, is_slow=True),
    Stage(
        "speaker",
        gettext_noop("Speaker similarity"),
        _keys(SPEAKER),
        "gpu",
        seconds_per_shard=2500,
        is_slow=True,
    ),
    Stage("nisqa", gettext_noop("NISQA"), _keys(NISQA), "gpu", seconds_per_shard=2500, is_slow=True),
    Stage("syncnet", gettext_noop("Lip sync"), _keys(SYNC), "gpu", seconds_per_shard=400, is_slow=True),
    Stage(
        "asr",
        gettext_noop("Speech recognition"),
        _keys(ERROR_RATES),
        "gpu",
        seconds_per_shard=400,
        is_slow=True,
    ),
)
