from avboard_client import progress
from avboard_client.display.boards import show_board
from avboard_client.display.submissions import show_submission

WER = {
    "key": "wer",
    "title": "WER",
    "description": "Word error rate",
    "better": "lower",
    "decimals": 1,
    "is_p_value": False,
    "self_reported": False,
    "judge": "whisper-small",
}


def test_a_board_shows_its_baseline_demoted_rows_and_judges(capsys):
    rows = [
        {"rank": rank, "name": name, "team": "lab", "metrics": {"wer": wer}, "demoted": wer > 50}
        for rank, name, wer in [(1, "Fair", 20), (2, "Mute", 99)]
    ]
    rows[0]["kind"], rows[1]["kind"] = "weights", "outputs"
    show_board(
        {"test_set": {"name": "set"}, "round": "dev", "split": "public", "group": {}, "is_demo": False}
        | {"division": "all", "divisions": ["all"], "references_obtainable": False, "columns": [WER]}
        | {"results": rows, "baseline": {"name": "Mixture", "metrics": {"wer": 40}}}
        | {"demotion_note": "Listed below the others."}
    )
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3:7] == [
        "1 Fair ‡ lab 20.0",
        "2† Mute lab 99.0",
        "– Mixture (baseline) 40.0",
        "WER: judged by whisper-small",
    ]
    assert lines[7].startswith("† Listed below")
    assert lines[8] == "‡ Run by the service"


def test_a_scored_submission_names_what_is_pending(capsys):
    work = {"label": "Judges", "done": 1200, "total": 9169, "seconds_left": 3725.2}
    show_submission({"id": 7, "status": "scored", "url": "", "pending": ["wer", "nisqa"], "progress": work})
    assert capsys.readouterr().out.splitlines()[1:] == [
        "Judges: 1,200 of 9,169, 1:02:05 left",
        "Still to come: wer, nisqa. To wait, run: avb status 7 --wait-all",
    ]


def test_a_log_gets_a_line_now_and_then_with_the_time_left(capsys, monkeypatch):
    now = 0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    with progress.Meter("Uploading") as meter:
        for now in range(12):
            meter.show_bytes(500_000_000 + now * 10_000_000, 2_000_000_000)
    assert capsys.readouterr().err == "Uploading: 600.0 MB of 2.0 GB, 2:20 left\n"
