"""What each picture shows, from scores alone. A picture that its data cannot fill is None."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from evaluator.charts import Chart, Series
from evaluator.checkpoints.missing_video import CONDITIONS
from evaluator.groups import Group
from evaluator.messages import Translate, gettext_noop
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import Metric, Scores, Tallies

if TYPE_CHECKING:
    from evaluator.report import Report

HEAT_FIELDS = ("scenario", "near_speakers")
# In points. A bin of its own holds the utterances that did not change.
REDUCTION_EDGES = (-50, -20, -10, 0, 10, 20, 50)


@dataclass(frozen=True)
class Subject:
    """One system, with as much as its viewer may know."""

    name: str
    scores: Scores
    groups: Mapping[str, Mapping[Group, Scores]] = field(default_factory=dict)
    missing_video: Mapping[str, Scores] = field(default_factory=dict)
    profile: Mapping[str, Any] | None = None
    submitted_at: datetime | None = None
    # Called only by the picture that needs it.
    tallies: Callable[[], Tallies] = dict


@dataclass(frozen=True)
class Scene:
    protocol: AnyProtocol
    metric: Metric
    # The best come first.
    subjects: Sequence[Subject]
    translate: Translate = str

    def chart(self, kind: Any, x_label: str, series: Sequence[Series], y_label: str = "") -> Chart | None:
        own = f"{self.translate(self.metric.label)} {self.metric.arrow}"
        return (
            Chart(kind, self.translate(x_label), y_label or own, series, self.metric.better == "lower")
            if series
            else None
        )


def _by_speaker(scene: Scene) -> Chart | None:
    key, known = scene.metric.key, [subject for subject in scene.subjects if subject.groups.get("speaker")]
    first = known[0].groups["speaker"] if known else {}
    speakers = sorted(first, key=lambda speaker: first[speaker].get(key) or 0)
    series = [
        Series(
            each.name,
            [name for (name,) in speakers],
            [each.groups["speaker"].get(s, {}).get(key) for s in speakers],
            "",
        )
        for each in known
    ]
    return scene.chart(
        "bars" if len(series) == 1 else "lines", gettext_noop("Speaker"), series if len(speakers) > 1 else []
    )


def _by_step(scene: Scene) -> Chart | None:
    steps = {int(key.rpartition("_")[2]): key for key in scene.protocol.series}
    points = [
        (each.name, {n: each.scores[key] for n, key in steps.items() if key in each.scores})
        for each in scene.subjects
    ]
    series = [Series(name, list(values), list(values.values())) for name, values in points if len(values) > 1]
    return scene.chart("lines", gettext_noop("Adaptation steps"), series)


def _reductions(scene: Scene) -> Chart | None:
    negative, positive = ([edge for edge in REDUCTION_EDGES if sign * edge >= 0] for sign in (-1, 1))
    names = [
        f"<{negative[0]}",
        *(f"{a}…{b}" for a, b in pairwise(negative)),
        "0",
        *(f"{a}…{b}" for a, b in pairwise(positive)),
        f">{positive[-1]}",
    ]
    series = []
    for each in [
        subject for subject in scene.subjects if subject.scores.get("utterance_reduction_sd") is not None
    ][:3]:
        if not (tallies := each.tallies()):
            continue
        reductions = tallies["reduction"][tallies["with_rate"] > 0]
        bins = np.where(
            reductions <= 0,
            np.searchsorted(negative, reductions, "right"),
            len(negative) + np.searchsorted(positive, reductions),
        )
        shares = 100 * np.bincount(bins, minlength=len(names)) / len(bins)
        series.append(Series(each.name, [name.replace("-", "−") for name in names], shares.tolist()))
    return scene.chart(
        "bars",
        gettext_noop("Reduction in an utterance's CER, in points"),
        series,
        scene.translate(gettext_noop("Percent of utterances")),
    )


def _heat(scene: Scene) -> Chart | None:
    groups = scene.subjects[0].groups if scene.subjects else {}
    swapped = {group[::-1]: scores for group, scores in groups.get(",".join(HEAT_FIELDS[::-1]), {}).items()}
    cells = groups.get(",".join(HEAT_FIELDS)) or swapped
    columns = sorted({near for _, near in cells}, key=lambda near: (len(near), near))
    series = [
        Series(scenario, columns, [cells.get((scenario, near), {}).get(scene.metric.key) for near in columns])
        for scenario in dict.fromkeys(scenario for scenario, _ in cells)
    ]
    return scene.chart(
        "heat",
        gettext_noop("Near speakers"),
        series,
        f"{scene.translate(scene.metric.label)}: {scene.subjects[0].name}" if series else "",
    )


def _against(
    label: str, cost_of: Callable[[Mapping[str, Any]], float | None]
) -> Callable[[Scene], Chart | None]:
    def chart(scene: Scene) -> Chart | None:
        costs = [(each, cost_of(each.profile)) for each in scene.subjects if each.profile]
        return scene.chart(
            "front",
            label,
            [Series(each.name, [cost], [each.scores.get(scene.metric.key)]) for each, cost in costs if cost],
        )

    return chart


def _missing_video(scene: Scene) -> Chart | None:
    series = []
    for each in (subject for subject in scene.subjects if any(subject.missing_video.values())):
        for in_one_run in (False, True):
            conditions = [c for c in CONDITIONS.values() if c.in_one_run == in_one_run or c.percent == 100]
            scores = [each.scores, *(each.missing_video.get(condition.name, {}) for condition in conditions)]
            x, y = [0, *(c.percent for c in conditions)], [found.get(scene.metric.key) for found in scores]
            series.append(Series(each.name, x, y, "dashed" if in_one_run else "solid", follows=in_one_run))
    return scene.chart("lines", gettext_noop("Percent of frames missing"), series)


def _record(scene: Scene) -> Chart | None:
    dated = sorted(
        (s.submitted_at, value)
        for s in scene.subjects
        if s.submitted_at and (value := s.scores.get(scene.metric.key)) is not None
    )
    if len(dated) < 2:
        return None
    best = list(accumulate((value for _, value in dated), min if scene.metric.better == "lower" else max))
    places = [place for place in range(len(best)) if not place or best[place] != best[place - 1]] + [-1]
    return scene.chart(
        "record",
        gettext_noop("Submitted (UTC)"),
        [Series("", [dated[p][0] for p in places], [best[p] for p in places])],
    )


@dataclass(frozen=True)
class Picture:
    """`title` and `caption` are marked for translation."""

    name: str
    title: str
    caption: str
    make: Callable[[Scene], Chart | None]
    # Of a board's whole field, and not of its first few or of one entry.
    is_of_field: bool = False


_ALL = (
    Picture(
        "speakers",
        gettext_noop("By speaker"),
        gettext_noop(
            "Speakers are in the order of their scores, with the first system where there are several."
        ),
        _by_speaker,
    ),
    Picture(
        "steps",
        gettext_noop("CER by adaptation step"),
        gettext_noop("Step 0 is before adaptation."),
        _by_step,
    ),
    Picture(
        "reductions",
        gettext_noop("Spread of the reductions"),
        gettext_noop("Step 0 minus the declared step. Above 0, adaptation helped."),
        _reductions,
    ),
    Picture(
        "scenarios",
        gettext_noop("Scenario by near speakers"),
        gettext_noop("Darker is better. A dash is a group that is absent or withheld."),
        _heat,
    ),
    Picture(
        "missing-video",
        gettext_noop("With missing video"),
        gettext_noop("Solid lines drop frames at random, and dashed ones in one run."),
        _missing_video,
    ),
    Picture(
        "macs",
        gettext_noop("Quality against MACs"),
        gettext_noop("The line is the Pareto front: no entry is both cheaper and better than those on it."),
        _against(gettext_noop("MACs for 2 s, in billions"), lambda profile: (profile["macs"] or 0) / 1e9),
        is_of_field=True,
    ),
    Picture(
        "latency",
        gettext_noop("Quality against latency"),
        gettext_noop(
            "The line is the Pareto front. Latencies compare only if one kind of machine measured them."
        ),
        _against(
            gettext_noop("CPU latency for 2 s, in ms"), lambda profile: profile["latency_ms"].get("cpu")
        ),
        is_of_field=True,
    ),
    Picture(
        "record",
        gettext_noop("Best score over time"),
        gettext_noop("Among the entries that have stood on this board."),
        _record,
        is_of_field=True,
    ),
)
PICTURES = {picture.name: picture for picture in _ALL}


def of_report(report: "Report", name: str) -> Iterator[tuple[Picture, Chart]]:
    groups = {
        grouping: {tuple(label.split(",", grouping.count(","))): scores for label, scores in found.items()}
        for grouping, found in report.groups.items()
    }
    subject = Subject(
        name, report.metrics, groups, report.missing_video, tallies=lambda: report.results.tallies
    )
    for picture in _ALL:
        if (
            report.leading_metric
            and not picture.is_of_field
            and (chart := picture.make(Scene(report.protocol, report.leading_metric, [subject])))
        ):
            yield picture, chart
