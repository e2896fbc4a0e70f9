"""Draws charts as SVG. Text stays text: the reader's fonts draw it, and none of it is read as mathematics."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from io import StringIO
from itertools import cycle
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under colour blindness. The markers differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
LUMA = (0.3, 0.59, 0.11)
MARKERS = "osD^vP"
INCHES = (5.2, 3.5)
LONGEST_LABEL = 34
MOST_TICKS = 40
# A shorter time axis would be labelled in seconds.
SHORTEST_SPAN = timedelta(minutes=10)
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "avboard",
    "text.parse_math": False,
    "font.size": 9.5,
    "font.family": "sans-serif",
    "font.sans-serif": ["Inter", "Helvetica", "Arial", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.edgecolor": "#8a9899",
    "axes.labelcolor": "#152124",
    "text.color": "#152124",
    "xtick.color": "#546468",
    "ytick.color": "#546468",
    "grid.color": "#e3e8e8",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}
# Matplotlib's settings are global.
_ONE_AT_A_TIME = Lock()


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[Any]
    y: Sequence[float | None]
    line: Literal["", "solid", "dashed"] = "solid"
    # Of another series, whose colour it takes. It then has no line in the legend.
    follows: bool = False


@dataclass(frozen=True)
class Chart:
    """In a heat map, each series is a row. In a front, each is a point."""

    kind: Literal["lines", "bars", "heat", "front", "record"]
    x_label: str
    y_label: str
    series: Sequence[Series]
    lower_is_better: bool = True


def pareto_front(costs: Sequence[float], losses: Sequence[float]) -> list[int]:
    """The places of the points that no other beats in one while matching in the other, cheapest first."""
    front: list[int] = []
    for place in sorted(range(len(costs)), key=lambda place: (costs[place], losses[place])):
        if (
            not front
            or losses[place] < losses[front[-1]]
            or (costs[place], losses[place]) == (costs[front[-1]], losses[front[-1]])
        ):
            front.append(place)
    return front


def draw(chart: Chart) -> str:
    import matplotlib
    from matplotlib.figure import Figure

    with _ONE_AT_A_TIME, matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(INCHES, layout="constrained")
        axes = figure.subplots()
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
        axes.grid(visible=chart.kind != "heat", axis="y")
        legend = {"lines": _lines, "bars": _bars, "heat": _heat, "front": _front, "record": _record}[
            chart.kind
        ](axes, chart)
        if len(legend) > 1:
            # Given explicitly, since Matplotlib would pass over a name that starts with an underscore.
            figure.legend(
                [handle for handle, _ in legend],
                [_short(name) for _, name in legend],
                loc="outside lower center",
                ncols=2,
            )
            figure.set_figheight(INCHES[1] + 0.2 * ((len(legend) + 1) // 2))
        figure.savefig(
            svg := StringIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return svg.getvalue()


Legend = list[tuple[Any, str]]


def _lines(axes: "Axes", chart: Chart) -> Legend:
    legend, styles, first = [], zip(cycle(COLOURS), cycle(MARKERS)), chart.series[0]
    is_named = isinstance(first.x[0], str)
    for series in chart.series:
        if not series.follows:
            colour, marker = next(styles)
        x = range(len(series.x)) if is_named else series.x
        [line] = axes.plot(
            x,
            _floats(series.y),
            color=colour,
            marker=marker,
            markersize=4.5,
            linestyle=series.line or "none",
            alpha=0.9,
        )
        legend += [] if series.follows else [(line, series.name)]
    _name_ticks(axes, first.x) if is_named else axes.set_xticks(
        sorted({x for series in chart.series for x in series.x})
    )
    return legend


def _bars(axes: "Axes", chart: Chart) -> Legend:
    width, legend = 0.8 / len(chart.series), []
    for place, (series, colour) in enumerate(zip(chart.series, cycle(COLOURS))):
        x = np.arange(len(series.x)) - 0.4 + width * (place + 0.5)
        legend.append((axes.bar(x, _floats(series.y), width, color=colour), series.name))
    _name_ticks(axes, chart.series[0].x)
    return legend


def _heat(axes: "Axes", chart: Chart) -> Legend:
    values = np.array([_floats(series.y) for series in chart.series])
    mesh = axes.pcolormesh(
        np.arange(values.shape[1] + 1) - 0.5,
        np.arange(len(values) + 1) - 0.5,
        values,
        cmap="GnBu_r" if chart.lower_is_better else "GnBu",
        edgecolors="white",
        linewidth=2,
    )
    for (row, column), value in np.ndenumerate(values):
        is_dark = not np.isnan(value) and np.dot(mesh.to_rgba(np.asarray(value))[:3], LUMA) < 0.5
        axes.text(
            column,
            row,
            "–" if np.isnan(value) else f"{value:z.2f}",
            ha="center",
            va="center",
            color="white" if is_dark else "black",
        )
    _name_ticks(axes, chart.series[0].x)
    axes.set_yticks(range(len(values)), [_short(series.name) for series in chart.series])
    axes.invert_yaxis()
    axes.set_ylabel("")
    axes.set_title(chart.y_label, fontsize=STYLE["font.size"])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return []


def _front(axes: "Axes", chart: Chart) -> Legend:
    from matplotlib.ticker import FuncFormatter, LogLocator

    costs, scores = [point.x[0] for point in chart.series], _floats([point.y[0] for point in chart.series])
    front = pareto_front(costs, list(scores if chart.lower_is_better else -scores))
    axes.scatter(costs, scores, s=22, color="#9aa7a8")
    axes.step([costs[place] for place in front], scores[front], where="post", color=COLOURS[0], marker="o")
    middle = np.sqrt(min(costs) * max(costs))
    better = -1 if chart.lower_is_better else 1
    for place in front:
        # The steps leave two corners of a point free: cheaper and better, and dearer and worse.
        side = -1 if costs[place] > middle else 1
        axes.annotate(
            _short(chart.series[place].name),
            (costs[place], scores[place]),
            (5 * side, -8 * side * better),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8.5,
        )
    axes.set_xscale("log")
    axes.set_xlim(min(costs) / 2, max(costs) * 2)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(costs) < 100 * min(costs) else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(FuncFormatter(lambda *_: ""))
    axes.margins(y=0.15)
    return []


def _record(axes: "Axes", chart: Chart) -> Legend:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    [series] = chart.series
    axes.step(
        series.x,
        _floats(series.y),
        where="post",
        color=COLOURS[0],
        marker="o",
        markersize=4.5,
        markevery=slice(-1),
    )
    if series.x[-1] - series.x[0] < SHORTEST_SPAN:
        axes.set_xlim(series.x[0] - SHORTEST_SPAN / 2, series.x[-1] + SHORTEST_SPAN / 2)
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return []


def _name_ticks(axes: "Axes", names: Sequence[str]) -> None:
    places = range(0, len(names), -(-len(names) // MOST_TICKS))
    labels = [_short(names[place], 18) for place in places]
    is_crowded = len(labels) * max(map(len, labels)) > 55
    axes.set_xticks(
        places,
        labels,
        rotation=(90 if len(labels) > 16 else 35) * is_crowded,
        ha="right" if is_crowded and len(labels) <= 16 else "center",
        fontsize=8 if is_crowded else STYLE["font.size"],
    )


def _floats(values: Sequence[float | None]) -> NDArray[np.float64]:
    return np.array(values, np.float64)


def _short(text: str, longest: int = LONGEST_LABEL) -> str:
    text = "".join(filter(str.isprintable, text))
    return text if len(text) <= longest else text[: longest - 1] + "…"
