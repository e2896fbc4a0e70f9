"""Tracks, boards and comparisons."""

from collections.abc import Sequence

from avboard_client.display.scores import explain_marks, heading, with_interval
from avboard_client.server import Json
from avboard_client.terminal import say, table


def show_challenges(challenges: Sequence[Json]) -> None:
    rows = [
        [challenge["slug"], track["slug"], track["protocol"], track["test_set"]["name"], track["title"]]
        for challenge in challenges
        for track in challenge["tracks"]
    ]
    table([["Challenge", "Track", "Protocol", "Test set", "Title"], *rows], "<<<<<")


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
            *(with_interval(c, r) for c in columns),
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
    say(found["verdict"])
    rows = [["A", f"{found['a']:.4g}"], ["B", f"{found['b']:.4g}"], ["A − B", f"{found['difference']:.4g}"]]
    if found["interval"]:
        rows.append(["95% interval", "[{:.4g}, {:.4g}]".format(*found["interval"])])
    tests = {"Sign-flip p": found["sign_flip"], "Paired t-test p": found["paired_t"]}
    print()
    table(rows + [[name, f"{test['p']:.3g}"] for name, test in tests.items() if test], "<>")


def _was_run(row: Json) -> bool:
    return row.get("kind") not in (None, "outputs")
