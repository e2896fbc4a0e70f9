"""Tracks, boards and comparisons."""

from collections.abc import Sequence

from avboard_client.display.scores import explain_marks, heading, interval, number, p_value
from avboard_client.server import Json
from avboard_client.terminal import say, table


def show_challenges(challenges: Sequence[Json]) -> None:
    rows = [
        [
            challenge["slug"],
            track["slug"],
            track["protocol"],
            track["test_set"]["name"],
            _takes(track),
            track["title"],
        ]
        for challenge in challenges
        for track in challenge["tracks"]
    ]
    table([["Challenge", "Track", "Protocol", "Test set", "Takes", "Title"], *rows], "<<<<<<")


def _takes(track: Json) -> str:
    outputs = "audio" if track["takes_audio"] else "transcripts"
    return ", ".join([outputs] * track["takes_outputs"] + ["bundles"] * track["takes_bundles"])


def show_board(board: Json) -> None:
    where = [f"Test set {board['test_set']['name']}", f"round {board['round']}", f"{board['split']} split"]
    where += [f"version {board['version']}"] if "version" in board else []
    where += [f"{key} {value}" for key, value in board["group"].items()]
    where += [f"division {board['division']}"] if board["division"] != board["divisions"][0] else []
    say(", ".join(where) + (" (demo data)" if board["is_demo"] else ""))
    if not board["results"]:
        say("No entries yet.")
    baseline = [board["baseline"] | {"rank": "–", "team": "(baseline)"}] if board["baseline"] else []
    if not (results := board["results"] + baseline):
        return
    columns = [c for c in board["columns"] if any(c["key"] in row["metrics"] for row in results)]
    rows = [
        [
            f"{r['rank']}{'†' if r.get('demoted') else ''}{'≈' if r.get('tied_with_leader') else ''}",
            r["name"] + (" ‡" if _was_run(r) else ""),
            r["team"],
            *(f"{number(c, r['metrics'])} {interval(c, r)}".rstrip() for c in columns),
            str(r.get("id", "")),
        ]
        for r in results
    ]
    print()
    table([["Rank", "System", "Team", *map(heading, columns), "Id"], *rows], "><<>" + ">" * len(columns))
    explain_marks(columns)
    if any(row.get("demoted") for row in results):
        say(f"† {board['demotion_note']}")
    if any(map(_was_run, results)):
        say("‡ Run by the service")
    if any(row.get("tied_with_leader") for row in results):
        say("≈ A paired test cannot tell it apart from the leader.")
    if any(row.get("intervals") for row in results):
        say("Brackets give 95% intervals. That two overlap does not mean a tie: see `avb compare`.")
    if board["references_obtainable"]:
        say("The references can be obtained elsewhere, so these scores rest on trust.")


def show_comparison(found: Json) -> None:
    figure = f"{{:,.{found['decimals']}f}}".format
    relative = "" if found["relative_percent"] is None else f"{found['relative_percent']:+.2f}% of B"
    rows = [
        [side.upper(), figure(found[side]), name] for side, name in zip("ab", found["names"], strict=True)
    ]
    rows.append(["A − B", figure(found["difference"]), relative])
    if test := found["sign_flip"]:
        rows.append(["95% interval", f"[{', '.join(map(figure, found['interval']))}]", ""])
        rows.append(
            ["Sign-flip p", p_value(test["p"]), f"over {found['units']:,} {found['unit']}s, uncorrected"]
        )
    if test := found["paired_t"]:
        rows.append(["Paired t-test p", p_value(test["p"]), f"t = {test['t']:.4f}, df = {test['df']}"])
    say(found["verdict"])
    print()
    table(rows, "<><")
    for name, shares in found["groups"].items():
        body = [
            [group, *(figure(share[key]) for key in ("a", "b", "difference", "contribution"))]
            for group, share in sorted(shares.items(), key=lambda item: -abs(item[1]["contribution"]))
        ]
        print()
        table([[name, "A", "B", "A − B", "Contribution"], *body], "<>>>>")


def _was_run(row: Json) -> bool:
    return row.get("kind") not in (None, "outputs")
