"""A submission's state, scores and log."""

from collections.abc import Sequence

from avboard_client.display.receipts import show_notices
from avboard_client.display.scores import explain_marks, heading, interval, number
from avboard_client.server import Json
from avboard_client.terminal import printable_lines, say, table, time_left

UNFINISHED = ("queued", "running")
WITHOUT_SCORE = ("rejected", "failed", "cancelled")
LOG_LINES_SHOWN = 40
LOG_COLUMNS_SHOWN = 1000


def show_submission(submission: Json, whole_log: bool = False) -> None:
    _show_headline(submission)
    if place := submission.get("queue_place"):
        say(f"Place in the queue: {place:,}")
    if _is_blind(submission):
        say("The round is blind, so its scores are hidden until the organizers reveal them.")
    _show_scores(submission)
    if figures := submission.get("figures"):
        print()
        table(([f["label"], str(f["value"]), f["remark"] or ""] for f in figures), "<><")
    if conditions := submission.get("missing_video"):
        _show_missing_video(conditions, submission["columns"])
    if submission.get("columns") and (unavailable := submission.get("unavailable")):
        say(f"Not measured: {', '.join(unavailable)}. Its page says why.")
    if progress := submission.get("progress"):
        counts = f"{progress['done']:,} of {progress['total']:,}"
        say(f"{progress['label']}: {counts}{time_left(progress['seconds_left'])}")
    if submission["status"] == "scored" and (pending := submission.get("pending")):
        say(f"Still to come: {', '.join(pending)}. To wait, run: avb status {submission['id']} --wait-all")
    if submission["status"] in UNFINISHED:
        say(f"To wait for its scores, run: avb status {submission['id']} --wait")
    if whole_log or submission["status"] in WITHOUT_SCORE:
        _show_log(submission, whole_log)
    if submission.get("is_trial") and submission["status"] == "scored":
        print()
        say("The trial passed. Its scores are from the sample split, and are not ranked.")
        say(f"To submit it, run: avb submit --from-trial {submission['id']}")
    show_notices(submission)


def show_submissions(listing: Json) -> None:
    if not listing["results"]:
        say("No submissions yet. Send one with: avb submit CHALLENGE TRACK FILE")
        return
    rows = [
        [
            str(item["id"]),
            f"{item['challenge']} {item['track']}",
            item["name"],
            item["status"] + _bracketed((["trial"] if item.get("is_trial") else []) + _marks(item)),
            "hidden" if _is_blind(item) else number(item["ranked_metric"], item["metrics"]),
            heading(item["ranked_metric"]),
        ]
        for item in listing["results"]
    ]
    table([["Id", "Track", "Name", "Status", "Score", ""], *rows], "><<<><")


def show_described(submission: Json) -> None:
    _show_headline(submission)
    told = submission | {"links": " ".join(submission["links"])}
    keys = ("name", "description", "links", "training_data", "training_condition", "visibility")
    table(([key.replace("_", " ").capitalize(), told[key]] for key in keys if told[key]), "<<")


def show_ending(submission: Json) -> None:
    _show_headline(submission)
    if submission["message"]:
        say(submission["message"])


def _show_headline(submission: Json) -> None:
    noun = "Trial" if submission.get("is_trial") else "Submission"
    rank = f", rank {submission['rank']}" if submission.get("rank") else ""
    state = f"{submission['status']}{rank}{_bracketed(_marks(submission))}"
    verb = "has" if submission["status"] == "failed" else "is"
    say(f"{noun} {submission['id']} {verb} {state}: {submission['url']}")
    if reason := submission.get("disqualification"):
        say(f"Disqualified: {reason}")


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
    rows = [[heading(c), *(number(c, scores) for scores in splits), c["description"]] for c in columns]
    print()
    table([["", "Public", "Private", ""], *rows] if private else rows, "<" + ">" * len(splits) + "<")
    for column in columns:
        if ends := interval(column, submission):
            say(f"95% interval of {column['title']}: {ends}")
    explain_marks(columns)


def _show_missing_video(conditions: Sequence[Json], columns: Sequence[Json]) -> None:
    columns = [c for c in columns if any(c["key"] in condition["metrics"] for condition in conditions)]
    rows = [[row["title"], *(number(c, row["metrics"]) for c in columns)] for row in conditions]
    print()
    table([["Missing video", *map(heading, columns)], *rows], "<" + ">" * len(columns))


def _show_log(submission: Json, is_whole: bool) -> None:
    if not (lines := printable_lines(submission.get("log") or "")):
        if is_whole:
            say("There is no log. Only runs on the sample split show theirs.")
        return
    shown = lines if is_whole else [line[:LOG_COLUMNS_SHOWN] for line in lines[-LOG_LINES_SHOWN:]]
    rest = f" (its end; for all of it, run: avb status {submission['id']} --log)" if shown != lines else ""
    print("", f"Log{rest}:", *shown, sep="\n")
