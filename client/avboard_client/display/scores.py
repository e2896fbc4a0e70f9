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
    if metric["is_p_value"] and value < SMALLEST_P_SHOWN:
        return f"<{SMALLEST_P_SHOWN}"
    return f"{value:,.{metric['decimals']}f}"


def with_interval(metric: Json, row: Json) -> str:
    ends = [number(metric, {metric["key"]: end}) for end in row.get("intervals", {}).get(metric["key"], ())]
    return number(metric, row["metrics"]) + (f" [{', '.join(ends)}]" if ends else "")


def explain_marks(columns: Sequence[Json]) -> None:
    if any(column["self_reported"] for column in columns):
        say("* Self-reported")
    for judge in dict.fromkeys(column["judge"] for column in columns if column["judge"]):
        say(f"{', '.join(c['title'] for c in columns if c['judge'] == judge)}: judged by {judge}")
