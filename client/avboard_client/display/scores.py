"""Metrics and their values, as the API describes them."""

from collections.abc import Sequence

from avboard_client.server import Json
from avboard_client.terminal import say

ARROWS = {"lower": " ↓", "higher": " ↑", None: ""}
SMALLEST_P_SHOWN = 0.0001


def heading(metric: Json) -> str:
    return f"{metric['title']}{'*' * metric['self_reported']}{ARROWS[metric['better']]}"


def number(metric: Json, scores: Json) -> str:
    if (value := scores.get(metric["key"])) is None:
        return "–"
    return p_value(value) if metric["is_p_value"] else f"{value:,.{metric['decimals']}f}"


def p_value(p: float) -> str:
    return f"<{SMALLEST_P_SHOWN}" if p < SMALLEST_P_SHOWN else f"{p:.4f}"


def interval(metric: Json, row: Json) -> str:
    ends = [number(metric, {metric["key"]: end}) for end in row.get("intervals", {}).get(metric["key"], ())]
    return f"[{', '.join(ends)}]" if ends else ""


def explain_marks(columns: Sequence[Json]) -> None:
    if any(column["self_reported"] for column in columns):
        say("* Self-reported")
    for judge in dict.fromkeys(column["judge"] for column in columns if column["judge"]):
        say(f"{', '.join(c['title'] for c in columns if c['judge'] == judge)}: judged by {judge}")
