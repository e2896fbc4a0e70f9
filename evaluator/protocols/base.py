"""What a protocol tells the rest of avboard, which never names one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from numpy.typing import NDArray

from evaluator.declarations import Declaration, Declarations
from evaluator.limits import Limits
from evaluator.messages import Message, gettext_noop
from evaluator.readers.archives import Member
from evaluator.testset import TestSet, Utterance

Outputs = TypeVar("Outputs")

# Per-utterance results, a column for each count or sum. Any group's score comes from their totals.
Tallies = dict[str, NDArray[Any]]
Totals = Mapping[str, float]
# For each row, what it adds to a score's numerator and to its denominator.
Ratio = tuple[NDArray[Any], NDArray[Any]]
Scores = dict[str, float | None]

# What the runner does with a bundle's model for each utterance.
Task = Literal["transcribe", "adapt", "extract"]

SMALLEST_P_SHOWN = 0.0001
# The code of a reason that is worth giving only to someone who asked for that metric.
NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True)
class Metric:
    """`label` and `description` are marked for translation."""

    key: str
    label: str
    description: str
    better: Literal["lower", "higher"] | None = None
    decimals: int = 2
    is_p_value: bool = False
    self_reported: bool = False
    across_speakers: bool = False
    # The kind of judge that gives it, and once a plan has described it, which one.
    judge_kind: str | None = None
    judge: str | None = None

    def format(self, value: float | None) -> str:
        if value is None:
            return "–"
        if self.is_p_value and value < SMALLEST_P_SHOWN:
            return f"<{SMALLEST_P_SHOWN}"
        return f"{value:z,.{self.decimals}f}".replace("-", "−")

    def format_range(self, interval: Sequence[float] | None) -> str:
        return ", ".join(map(self.format, interval)) if interval else ""

    @property
    def judge_name(self) -> str:
        """Without its publisher and hash, to fit a column's heading."""
        return (self.judge or "").rpartition("/")[2].partition("@")[0]

    @property
    def arrow(self) -> str:
        return {"lower": "↓", "higher": "↑", None: ""}[self.better]


@dataclass(frozen=True)
class Division:
    """Entries that are ranked among themselves. `label` and `description` are marked for translation."""

    key: str
    label: str = ""
    description: str = ""


@dataclass(frozen=True)
class Checked(Generic[Outputs]):
    """An upload that covers the test set, with its declarations completed."""

    outputs: Outputs
    declarations: Declarations
    notices: list[Message]


@dataclass(frozen=True)
class Summary:
    scores: Scores = field(default_factory=dict)
    unavailable: dict[str, Message] = field(default_factory=dict)


@dataclass(frozen=True)
class Stage:
    """Metrics that are measured in one pass. `label` is marked for translation."""

    name: str
    label: str
    keys: tuple[str, ...]
    queue: str = "short"
    # Of audio, for a shard of some seconds' work. None keeps the test set in one.
    seconds_per_shard: int | None = None
    is_slow: bool = False


@dataclass(frozen=True)
class Work:
    stage: Stage
    rows: range
    judges: Mapping[str, str]
    jobs: int = 1
    # Called with each further number of utterances done.
    advance: Callable[[int], object] = int


@dataclass(frozen=True)
class Placing:
    """An entry's place in a pool that is ranked as a whole."""

    value: float
    is_demoted: bool


MAIN_DIVISION = "main"
RUNNING = Stage("run", gettext_noop("Running the bundle"), (), "gpu")


class Protocol(ABC, Generic[Outputs]):
    name: str
    # Raised whenever the same upload would get another score.
    version: int
    summary: str
    upload_help: str
    inputs: tuple[str, ...]
    task: Task
    # The manifest's labels that entrants may have.
    shared_labels: tuple[str, ...] = ()
    libraries: tuple[str, ...]
    # The first one ranks.
    metrics: Sequence[Metric]
    board_columns: tuple[str, ...]
    group_columns: tuple[str, ...]
    # Metrics that a submission's page sets side by side, under `series_title`.
    series: tuple[str, ...] = ()
    series_title: str = ""
    groups: tuple[str, ...] = ("speaker",)
    stages: Sequence[Stage]
    takes_audio = False
    # Whether an entry's rank depends on the others in a pool. Then `place` gives the ranked metric.
    is_pooled = False
    # Marked for translation.
    baseline_name = ""
    demotion_note = ""
    declarations: Sequence[Declaration] = ()
    divisions: Sequence[Division] = (Division(MAIN_DIVISION),)

    @property
    def ranked(self) -> Metric:
        return self.metrics[0]

    def select(self, keys: Sequence[str]) -> list[Metric]:
        by_key = {metric.key: metric for metric in self.metrics}
        return [by_key[key] for key in keys]

    def division_of(self, declarations: Declarations) -> str:
        return MAIN_DIVISION

    def declare_run(self, declarations: Declarations, steps: int, per_speaker: bool) -> Declarations:
        """Completes the declarations from a bundle's settings, or refuses those that they contradict."""
        return declarations

    def ranking_keys(self, test_set: TestSet, judges: Mapping[str, str]) -> list[str]:
        """The metrics that an entry must have before it ranks."""
        return [self.ranked.key]

    def unavailable(
        self, test_set: TestSet, judges: Mapping[str, str], keys: Sequence[str]
    ) -> dict[str, Message]:
        """Why some of the metrics cannot be measured here."""
        return {}

    def inspect(self, test_set: TestSet, checked: Checked[Outputs]) -> list[Message]:
        """The checks that take too long for a request, and need making only once."""
        return []

    def baseline(self, test_set: TestSet) -> Checked[Outputs]:
        """The outputs of doing nothing, for a protocol with a `baseline_name`."""
        raise NotImplementedError

    def divide(self, test_set: TestSet, stage: Stage) -> list[range]:
        """The rows of each shard."""
        return [range(len(test_set))]

    def is_ratio(self, key: str) -> bool:
        """Whether the metric is one sum over another, which gives it an interval and a test."""
        return False

    def ratio(self, key: str, tallies: Tallies) -> Ratio | None:
        """For a metric that `is_ratio`. None if these tallies lack it."""
        return None

    def tokens(
        self, test_set: TestSet, checked: Checked[Outputs]
    ) -> tuple[Sequence[Sequence[str]], Sequence[Sequence[str]]] | None:
        """Of the references and of the hypotheses that rank, as they are scored. None for audio."""
        return None

    def notices(self, tallies: Tallies) -> list[Message]:
        return []

    def place(self, pool: Sequence[Scores], baseline: Scores, ranking: Sequence[str]) -> list[Placing]:
        """For a protocol that `is_pooled`."""
        raise NotImplementedError

    @abstractmethod
    def required_fields(self, keys: Sequence[str] | None) -> tuple[str, ...]:
        """What every utterance needs for these metrics, or with None, for the ranking."""

    @abstractmethod
    def check_references(self, test_set: TestSet) -> None:
        """Refuses a test set that cannot be scored against."""

    @abstractmethod
    def open(self, path: Path, name: str, limits: Limits, scratch: Path) -> AbstractContextManager[Any]:
        """The upload, as `check` takes it."""

    @abstractmethod
    def check(
        self, test_set: TestSet, upload: Any, declarations: Declarations, limits: Limits
    ) -> Checked[Outputs]:
        """Lines the upload up with the test set, without looking at any reference, or refuses it."""

    @abstractmethod
    def sample_submission(
        self, test_set: TestSet, stem: Callable[[Utterance], str]
    ) -> Iterator[tuple[str, bytes]]:
        """The names and contents of files that would be accepted, and that tell nothing of the references."""

    @abstractmethod
    def collect(self, outputs: Sequence[Member], declarations: Declarations) -> Checked[Outputs]:
        """What a bundle gave for each utterance, in the form of a checked upload."""

    @abstractmethod
    def measure(self, test_set: TestSet, checked: Checked[Outputs], work: Work) -> Tallies: ...

    @abstractmethod
    def summarise(self, totals: Totals, declarations: Declarations) -> Scores:
        """The scores of any set of utterances, from the totals of their tallies."""

    def across_speakers(self, totals: Tallies, declarations: Declarations, labelled: bool) -> Summary:
        """Statistics over speakers, from a row of totals for each. Unlabelled, each row is an utterance."""
        return Summary()
