"""A bundle's profile, and its figures as people read them."""

from dataclasses import asdict, dataclass, field
from typing import Any

from evaluator.messages import Translate, gettext_noop

COUNTS = ("parameters", "trainable_parameters", "macs", "total_macs")
# Measured inside the bundle's process, where its code could change them.
SELF_REPORTED = (*COUNTS, "peak_memory_mb.gpu")
LABELS = {
    "parameters": gettext_noop("Parameters"),
    "trainable_parameters": gettext_noop("Trainable parameters"),
    "macs": gettext_noop("MACs"),
    "total_macs": gettext_noop("MACs with frozen modules"),
    "latency_ms.cpu": gettext_noop("CPU latency"),
    "latency_ms.gpu": gettext_noop("GPU latency"),
    "peak_memory_mb.cpu": gettext_noop("Peak memory"),
    "peak_memory_mb.gpu": gettext_noop("Peak GPU memory"),
    "lookahead_ms.audio": gettext_noop("Audio look-ahead"),
    "lookahead_ms.video": gettext_noop("Video look-ahead"),
    "window_seconds": gettext_noop("Window"),
}


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    value: str
    remark: str
    hardware: str


@dataclass
class Profile:
    """A count is None where the model is not PyTorch's, or runs where the counter cannot follow."""

    parameters: int | None = None
    trainable_parameters: int | None = None
    macs: int | None = None
    total_macs: int | None = None
    latency_ms: dict[str, float] = field(default_factory=dict)
    hardware: dict[str, str] = field(default_factory=dict)
    peak_memory_mb: dict[str, int] = field(default_factory=dict)
    lookahead_ms: dict[str, float] = field(default_factory=dict)
    unbounded_lookahead: list[str] = field(default_factory=list)
    window_seconds: float | None = None
    overlap_seconds: float = 0

    @property
    def longest_lookahead(self) -> float | None:
        """None for a model that does not stream."""
        return None if self.unbounded_lookahead else max(self.lookahead_ms.values(), default=None)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def brief(self, translate: Translate = str) -> list[Figure]:
        """Without what is unknown, or says nothing new."""
        idle = {key for key in COUNTS if getattr(self, key) is None}
        idle |= {"trainable_parameters"} if self.trainable_parameters == self.parameters else set()
        idle |= {"total_macs"} if self.total_macs == self.macs else set()
        return [figure for figure in self.figures(translate) if figure.key not in idle]

    def figures(self, translate: Translate = str) -> list[Figure]:
        shown = {key: ("–", translate(gettext_noop("Cannot be counted for this model"))) for key in COUNTS}
        shown |= {
            key: (_with_prefix(count), "") for key in COUNTS if (count := getattr(self, key)) is not None
        }
        for device, value in self.latency_ms.items():
            where = (
                gettext_noop("For 2 s, on one thread of %s")
                if device == "cpu"
                else gettext_noop("For 2 s, on %s")
            )
            shown[f"latency_ms.{device}"] = (_milliseconds(value), translate(where) % self.hardware[device])
        shown |= {
            f"peak_memory_mb.{device}": (f"{value:,} MB", "") for device, value in self.peak_memory_mb.items()
        }
        for modality, value in self.lookahead_ms.items():
            is_unbounded = modality in self.unbounded_lookahead
            text = translate(gettext_noop("Whole input")) if is_unbounded else f"{round(value, 1):,g} ms"
            shown[f"lookahead_ms.{modality}"] = (text, "")
        if self.window_seconds:
            overlap = translate(gettext_noop("Overlapping by %s s")) % f"{self.overlap_seconds:g}"
            shown["window_seconds"] = (f"{self.window_seconds:g} s", overlap)
        machines = {f"latency_ms.{device}": name for device, name in self.hardware.items()}
        inside = translate(gettext_noop("Counted inside the bundle's process"))
        return [
            Figure(
                key,
                translate(LABELS[key]),
                value,
                remark or inside * (key in SELF_REPORTED),
                machines.get(key, ""),
            )
            for key, (value, remark) in shown.items()
        ]


def _with_prefix(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:,.2f} {' kMGT'[power]}" if power else str(count)


def _milliseconds(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 0}f} ms"
