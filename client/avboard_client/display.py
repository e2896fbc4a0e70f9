"""Replies as text for people. Names come from strangers, so they are never read as markup or escapes."""

import re
import shlex
import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.filesize import decimal

from avboard_client.server import Json

ARROWS = {"lower": " ↓", "higher": " ↑", None: ""}
SMALLEST_P_SHOWN = 0.0001
WITHOUT_SCORE = ("rejected", "failed", "cancelled")
LOG_LINES_SHOWN = 40
LOG_COLUMNS_SHOWN = 1000
ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")


def show_submission(submission: Json, whole_log: bool = False) -> None:
    _show_headline(submission)
    if place := submission.get("queue_place"):
        _say(f"Place in the queue: {place:,}")
    if _is_blind(submission):
        _say("The round is blind, so its scores are hidden until the organizers reveal them.")
    _show_scores(submission)
    if figures := submission.get("figures"):
        print()
        _table(([f["label"], str(f["value"]), f["remark"] or ""] for f in figures), "<><")
    if conditions := submission.get("missing_video"):
        _show_missing_video(conditions, submission["columns"])
    unavailable = submission.get("unavailable", {})
    for reason in dict.fromkeys(unavailable.values()):
        _say(f"Unavailable: {', '.join(key for key in unavailable if unavailable[key] == reason)}. {reason}")
    if progress := submission.get("progress"):
        counts = f"{progress['done']:,} of {progress['total']:,}"
        _say(f"{progress['label']}: {counts}{time_left(progress['seconds_left'])}")
    if submission["status"] == "scored" and (pending := submission.get("pending")):
        _say(f"Still to come: {', '.join(pending)}. To wait, run: avb status {submission['id']} --wait-all")
    if whole_log or submission["status"] in WITHOUT_SCORE:
        _show_log(submission, whole_log)
    if submission.get("is_trial") and submission["status"] == "scored":
        print()
        _say("The trial passed. Its scores are from the sample split, and are not ranked.")
        _say(f"To submit it, run: avb submit --from-trial {submission['id']}")
    show_notices(submission)


def show_described(submission: Json) -> None:
    _show_headline(submission)
    told = submission | {"links": " ".join(submission["links"])}
    keys = ("name", "description", "links", "training_data", "training_condition", "visibility")
    _table(([key.replace("_", " ").capitalize(), told[key]] for key in keys if told[key]), "<<")


def show_ending(submission: Json) -> None:
    _show_headline(submission)
    if submission["message"]:
        _say(submission["message"])


def _show_headline(submission: Json) -> None:
    noun = "Trial" if submission.get("is_trial") else "Submission"
    rank = f", rank {submission['rank']}" if submission.get("rank") else ""
    state = f"{submission['status']}{rank}{_bracketed(_marks(submission))}"
    _say(f"{noun} {submission['id']} is {state}: {submission['url']}")
    if reason := submission.get("disqualification"):
        _say(f"Disqualified: {reason}")


def _marks(submission: Json) -> list[str]:
    marks = {
        "final": submission.get("final"),
        "withdrawn": submission.get("withdrawn"),
        "private": submission.get("visibility") == "private",
        "anonymous": submission.get("visibility") == "anonymous",
        "disqualified": submission.get("disqualification"),
    }
    return [mark for mark, applies in marks.items() if applies]


def _bracketed(words: Sequence[str]) -> str:
    return f" ({', '.join(words)})" if words else ""


def _is_blind(submission: Json) -> bool:
    has_none = submission.get("metrics") == {} and not submission.get("private_metrics")
    return submission["status"] == "scored" and has_none


def _show_scores(submission: Json) -> None:
    private = submission.get("private_metrics")
    # Where a test set has no public split, the ranked metric is the only one that the reply describes.
    if not (columns := submission.get("columns") or ([submission["ranked_metric"]] if private else [])):
        return
    splits = [submission["metrics"], *([private] if private else [])]
    rows = [[_heading(c), *(_number(c, scores) for scores in splits), c["description"]] for c in columns]
    print()
    _table([["", "Public", "Private", ""], *rows] if private else rows, "<" + ">" * len(splits) + "<")
    _explain_marks(columns)


def _show_missing_video(conditions: Sequence[Json], columns: Sequence[Json]) -> None:
    columns = [c for c in columns if any(c["key"] in condition["metrics"] for condition in conditions)]
    rows = [[row["title"], *(_number(c, row["metrics"]) for c in columns)] for row in conditions]
    print()
    _table([["Missing video", *map(_heading, columns)], *rows], "<" + ">" * len(columns))


def _show_log(submission: Json, is_whole: bool) -> None:
    if not (lines := printable_lines(submission.get("log") or "")):
        if is_whole:
            _say("There is no log. Only runs on the sample split show theirs.")
        return
    shown = lines if is_whole else [line[:LOG_COLUMNS_SHOWN] for line in lines[-LOG_LINES_SHOWN:]]
    rest = f" (its end; for all of it, run: avb status {submission['id']} --log)" if shown != lines else ""
    print("", f"Log{rest}:", *shown, sep="\n")


def show_registration(registration: Json) -> None:
    challenge = registration["challenge"]
    if registration["state"] == "awaiting_approval":
        _say(f"{registration['message']} To look again, run: avb join {challenge}")
    else:
        team = f", in the team {registration['team']}" if registration["team"] else ""
        _say(f"You can take part in {challenge}{team}. To list its tracks, run: avb board {challenge}")


def show_downloaded(downloaded: Json) -> None:
    _say(f"Wrote {downloaded['files']:,} files ({decimal(downloaded['size'])}) in {downloaded['folder']}.")
    if sample := downloaded["sample_submission"]:
        command = ["avb", "submit", downloaded["challenge"], downloaded["track"], sample, "--wait"]
        print("\nTo submit the sample submission, which counts against your quota:")
        _say(f"  {shlex.join(command)}")
    else:
        _say("There is no sample submission. To start a model for the server to run: avb init PROTOCOL")


def show_definition(definition: Json) -> None:
    _say(f"Applied {definition['slug']}{', as a draft' if definition.get('draft') else ''}.")
    rows = [
        [track["slug"], track["protocol"], track["test_set_name"], track["test_set"][: len("sha256:") + 12]]
        for track in definition["tracks"]
    ]
    _table([["Track", "Protocol", "Test set", ""], *rows], "<<<<")
    _say(f"Rounds: {', '.join(round_['slug'] for round_ in definition['rounds'])}")


def show_started(started: Json) -> None:
    _say(f"Wrote {', '.join(started['files'])} in {started['folder']}.")
    for purpose, command in started["next_steps"]:
        print(f"\n{purpose}:\n  {command}")


def show_packed(packed: Json) -> None:
    for key, label in (("in_runtime", "The runtime has"), ("packed", "Put in packages/")):
        if versions := packed[key]:
            _say(f"{label}: {', '.join(f'{name} {version}' for name, version in versions.items())}")
    if not packed["packed"]:
        _say("The bundle needs no packages of its own.")
    if packed["output"]:
        _say(f"Wrote {packed['output']} ({decimal(packed['size'])}).")
    show_notices(packed)


def show_verdict(verdict: Json) -> None:
    show_notices(verdict)
    _say("The check passed. Nothing was submitted.")


def show_notices(reply: Json) -> None:
    for notice in reply.get("notices", ()):
        print(printable(f"Notice: {notice}"), file=sys.stderr)


def show_submissions(listing: Json) -> None:
    if not listing["results"]:
        _say("No submissions yet. Send one with: avb submit CHALLENGE TRACK FILE")
        return
    rows = [
        [
            str(item["id"]),
            f"{item['challenge']} {item['track']}",
            item["name"],
            item["status"] + _bracketed((["trial"] if item.get("is_trial") else []) + _marks(item)),
            "hidden" if _is_blind(item) else _number(item["ranked_metric"], item["metrics"]),
            _heading(item["ranked_metric"]),
        ]
        for item in listing["results"]
    ]
    _table([["Id", "Track", "Name", "Status", "Score", ""], *rows], "><<<><")


def show_challenges(challenges: Sequence[Json]) -> None:
    rows = [
        [challenge["slug"], track["slug"], track["protocol"], track["test_set"]["name"], track["title"]]
        for challenge in challenges
        for track in challenge["tracks"]
    ]
    _table([["Challenge", "Track", "Protocol", "Test set", "Title"], *rows], "<<<<<")


def show_board(board: Json) -> None:
    where = [f"Test set {board['test_set']['name']}", f"round {board['round']}", f"{board['split']} split"]
    where += [f"version {board['version']}"] if "version" in board else []
    where += [f"{key} {value}" for key, value in board["group"].items()]
    where += [f"division {board['division']}"] if board["division"] != board["divisions"][0] else []
    _say(", ".join(where) + (" (demo data)" if board["is_demo"] else ""))
    if not board["results"]:
        _say("No entries yet.")
    baseline = [board["baseline"] | {"rank": "–", "team": "(baseline)"}] if board["baseline"] else []
    if not (results := board["results"] + baseline):
        return
    columns = [c for c in board["columns"] if any(c["key"] in row["metrics"] for row in results)]
    rows = [
        [
            f"{r['rank']}{'†' if r.get('demoted') else ''}{'≈' if r.get('tied_with_leader') else ''}",
            r["name"] + (" ‡" if _was_run(r) else ""),
            r["team"],
            *(_with_interval(c, r) for c in columns),
            str(r.get("id", "")),
        ]
        for r in results
    ]
    print()
    _table([["Rank", "System", "Team", *map(_heading, columns), "Id"], *rows], "><<>" + ">" * len(columns))
    _explain_marks(columns)
    if any(row.get("demoted") for row in results):
        _say(f"† {board['demotion_note']}")
    if any(map(_was_run, results)):
        _say("‡ Run by the service")
    if any(row.get("tied_with_leader") for row in results):
        _say("≈ A paired test cannot tell it apart from the leader.")
    if any(row.get("intervals") for row in results):
        _say("Brackets give 95% intervals. That two overlap does not mean a tie: see `avb compare`.")
    if board["references_obtainable"]:
        _say("The references can be obtained elsewhere, so these scores rest on trust.")


def show_comparison(found: Json) -> None:
    _say(found["verdict"])
    rows = [["A", f"{found['a']:.4g}"], ["B", f"{found['b']:.4g}"], ["A − B", f"{found['difference']:.4g}"]]
    if found["interval"]:
        rows.append(["95% interval", "[{:.4g}, {:.4g}]".format(*found["interval"])])
    tests = {"Sign-flip p": found["sign_flip"], "Paired t-test p": found["paired_t"]}
    print()
    _table(rows + [[name, f"{test['p']:.3g}"] for name, test in tests.items() if test], "<>")


def _with_interval(metric: Json, row: Json) -> str:
    ends = [_number(metric, {metric["key"]: end}) for end in row.get("intervals", {}).get(metric["key"], ())]
    return _number(metric, row["metrics"]) + (f" [{', '.join(ends)}]" if ends else "")


def _was_run(row: Json) -> bool:
    return row.get("kind") not in (None, "outputs")


def _heading(metric: Json) -> str:
    return f"{metric['title']}{'*' * metric['self_reported']}{ARROWS[metric['better']]}"


def _number(metric: Json, scores: Json) -> str:
    if (value := scores.get(metric["key"])) is None:
        return "–"
    if metric["is_p_value"] and value < SMALLEST_P_SHOWN:
        return f"<{SMALLEST_P_SHOWN}"
    return f"{value:,.{metric['decimals']}f}"


def _explain_marks(columns: Sequence[Json]) -> None:
    if any(column["self_reported"] for column in columns):
        _say("* Self-reported")
    for judge in dict.fromkeys(column["judge"] for column in columns if column["judge"]):
        _say(f"{', '.join(c['title'] for c in columns if c['judge'] == judge)}: judged by {judge}")


def _table(rows: Iterable[Sequence[str]], alignments: str) -> None:
    """Rich's tables would cut figures short in a narrow terminal."""
    cleaned = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cleaned, strict=True)]
    for row in cleaned:
        sizes = (width - cell_len(cell) + len(cell) for cell, width in zip(row, widths, strict=True))
        print("  ".join(map("{:{}{}}".format, row, alignments, sizes)).rstrip())


def _say(text: str) -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(*printable_lines(text), sep="\n", file=sys.stderr)


def printable(text: str) -> str:
    return "".join(
        character if character.isprintable() else " " for character in ESCAPE_SEQUENCE.sub("", text)
    )


def printable_lines(text: str) -> list[str]:
    """Of a line that a progress bar drew again and again, only the last drawing."""
    lines = ESCAPE_SEQUENCE.sub("", text).rstrip().split("\n") if text.strip() else []
    return [printable(line.rstrip("\r").rpartition("\r")[2].expandtabs()) for line in lines]


def time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f", {hours}:{minutes:02}:{seconds:02} left" if hours else f", {minutes}:{seconds:02} left"
