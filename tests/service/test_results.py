import csv
import io
import re
from xml.etree import ElementTree

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from evaluator.messages import Refusal
from leaderboard.challenges.models import Track
from leaderboard.submissions.models import Submission
from tests.service.scene import (
    API,
    OPEN_ROUND,
    ORGANIZED,
    REFERENCE,
    TRACK,
    Entrant,
    hypotheses,
    ranking,
    utterances,
    work,
)
from tests.support.bundles import mixed_set, packed, write_extractor
from tests.support.data import as_tsv, read_manifest
from tests.support.formats import zipped

SPEAKERS = "".join(letter * 5 for letter in "abcdefgh")
# The first utterance of each speaker.
FIRSTS = range(0, 40, 5)


def heard(*wrong):
    return hypotheses({row for rows in wrong for row in rows}, 40)


@pytest.fixture
def field(scene, chair):
    """`close` is worse than `best` for one speaker, and `far` for all eight."""
    scene.apply(utterances(SPEAKERS), ORGANIZED)
    wrong = {"best": [[0]], "close": [range(5)], "far": [FIRSTS, [1]]}
    names = {"best": "=1+1", "close": "<b>", "far": "a_b%"}
    teams = {team: Entrant(team) for team in wrong}
    conditions = {"best": "open", "close": "constrained", "far": "constrained"}
    return teams, {
        team: teams[team].enter(heard(*wrong[team]), name=names[team], training_condition=conditions[team])[
            "id"
        ]
        for team in teams
    }


def rows(client=None, **query):
    return {row["team"]: row for row in (client or Client()).get(API + "board/", query).json()["results"]}


def compared(a, b, client=None, **query):
    return (client or Client()).get("/api/v1/compare/", {"a": a, "b": b, **query})


def texts_of(path):
    return [element.text for element in ElementTree.fromstring(Client().get(path).content).iter()]


def test_intervals_and_marks(field):
    found = rows()
    assert [found[team]["tied_with_leader"] for team in ("best", "close", "far")] == [False, True, False]
    # One speaker has 10% and seven have 5%. From the top, the sixth of the 255 subsets is that one and
    # another.
    assert found["far"]["intervals"] == {"wer": [5, 7.5]}
    page = Client().get(TRACK).text
    assert ("[5.00, 7.50]" in page, page.count('<a class="tied"'), "do not mean a tie" in page) == (
        True,
        1,
        True,
    )
    assert "too few speakers (1)" in Client().get(TRACK, {"speaker": "a"}).text


def test_a_new_leader_moves_the_marks_and_rewrites_no_other_row(field):
    newcomer = Entrant("new")
    newcomer.send(heard())
    with CaptureQueriesContext(connection) as captured:
        work()
    assert (
        sum(query["sql"].startswith(('INSERT INTO "boards_agg', 'UPDATE "boards_agg')) for query in captured)
        == 3
    )
    assert [team for team, row in rows().items() if row["tied_with_leader"]] == ["best", "close"]


def test_sorting_keeps_the_ranks_and_filters_rank_anew(field):
    assert [(rank, team) for rank, team, _ in ranking(sort="-substitutions")] == [
        (3, "far"),
        (2, "close"),
        (1, "best"),
    ]
    assert [team for _, team, _ in ranking(sort="name")] == ["close", "best", "far"]
    assert [team for _, team, _ in ranking(sort="-submitted", page_size=1, page=2)] == ["close"]
    assert [(rank, team) for rank, team, _ in ranking(training="constrained", sort="macs")] == [
        (1, "close"),
        (2, "far"),
    ]
    assert ranking(entry_kind="run") == []
    assert (
        'href="?round=dev&amp;speaker=a&amp;sort=-wer&amp;training=open"'
        in Client().get(TRACK, {"speaker": "a", "training": "open", "sort": "wer"}).text
    )
    for query in ({"sort": "team"}, {"training": "x"}, {"streaming": "120"}):
        assert Client().get(API + "board/", query).json()["code"] == f"unknown_{next(iter(query))}"


def test_a_comparison_as_a_reply_and_a_page(field):
    _, ids = field
    found = compared(ids["far"], ids["best"]).json()
    assert (found["difference"], found["interval"], found["sign_flip"]["p"], found["paired_t"]) == (
        5,
        [5, 5],
        2 / 256,
        None,
    )
    assert found["groups"]["speaker"]["a"] == {
        "utterances": 5,
        "a": 10,
        "b": 5,
        "difference": 5,
        "contribution": 0.625,
    }
    page = Client().get("/compare/", {"entry": [ids["close"], ids["best"]]}).text
    assert ("“=1+1” and “&lt;b&gt;” cannot be told apart" in page, "<b>" in page) == (True, False)
    assert Client().get("/compare/", {"entry": ids["far"]}).status_code == 400
    assert compared(ids["far"], ids["best"], speaker="a").json()["units"] == 1
    assert compared(ids["far"], ids["best"], spaeker="a").json()["code"] == "unknown_group"


def test_a_team_can_tick_its_own_entries_to_compare(field):
    teams, ids = field
    for path in ("/submissions/", TRACK + "export/"):
        page = teams["far"].get(path).text
        assert 'action="/compare/"' in page
        assert f'name="entry" value="{ids["far"]}"' in page


def test_other_test_sets_refuse_to_compare(scene, field):
    teams, ids = field
    (scene.folder / "other").mkdir()
    (scene.folder / "other/manifest.jsonl").write_text('{"id": "public0", "speaker": "a", "text": "x"}')
    rounds = "closes = 2021-01-01T00:00:00Z\n[[rounds]]\nslug = 'final'\nopens = 2021-01-01T00:00:00Z\n"
    scene.apply(top=ORGANIZED, rounds=OPEN_ROUND + rounds + "tracks.t.test_set = 'other'")
    refused = compared(ids["far"], teams["far"].enter(heard())["id"])
    assert (refused.status_code, "Only scores on one test set compare" in refused.json()["detail"]) == (
        400,
        True,
    )


def test_small_speakers_withhold_the_statistics(scene, chair):
    scene.apply(utterances(SPEAKERS[:36]), ORGANIZED)
    ids = [Entrant(name).enter(heard(wrong))["id"] for name, wrong in (("ann", [35]), ("bob", FIRSTS))]
    assert (rows()["ann"]["intervals"], rows()["bob"]["tied_with_leader"]) == ({}, False)
    found = compared(*ids).json()
    assert (found["sign_flip"], "would give away" in found["verdict"], "h" in found["groups"]["speaker"]) == (
        None,
        True,
        False,
    )
    assert compared(*ids, chair).json()["sign_flip"]["p"] == 4 / 256
    assert "h" not in texts_of(TRACK + "charts/speakers.svg")


def test_one_small_speaker_among_many_withholds_only_the_t_test(scene, chair):
    scene.apply(utterances([f"s{n // 5}" for n in range(81)]), ORGANIZED)
    ids = [
        Entrant(name).enter(hypotheses(wrong, 81))["id"]
        for name, wrong in (("ann", []), ("bob", [0, 1, 5, 80]))
    ]
    assert [compared(*ids, client).json()["paired_t"] is None for client in (None, chair)] == [True, False]
    assert compared(*ids).json()["sign_flip"]["p"] == pytest.approx(0.25, abs=0.02)


def test_a_group_is_tested_on_its_own_rows_unless_that_leaves_a_few_outside(scene):
    manifest = utterances([f"s{n // 10}" for n in range(60)])
    rooms = [row | {"room": "xy"[n % 10 // 5]} for n, row in enumerate(manifest)]
    scene.apply(rooms, track="groups = ['room']")
    ids = [
        Entrant(name).enter(hypotheses(wrong, 60))["id"]
        for name, wrong in (("ann", []), ("bob", range(9, 60, 10)))
    ]
    for room, p in (("x", 1), ("y", 2 / 64)):
        assert (
            compared(*ids, room=room).json()["sign_flip"]["p"],
            rows(room=room)["bob"]["tied_with_leader"],
        ) == (p, p == 1)
    scene.apply(
        [row | {"room": "y"} if n < 4 else row for n, row in enumerate(rooms)],
        track="groups = ['room']",
        rescore=True,
    )
    work()
    assert rows(room="y")["bob"]["intervals"] == {}


def test_a_speaker_with_no_words_makes_no_tie(scene):
    scene.apply([row | {"text": ""} if n < 5 else row for n, row in enumerate(utterances(SPEAKERS[:30]))])
    for name, wrong in (("ann", []), ("bob", range(40))):
        Entrant(name).enter(heard(wrong))
    assert not rows()["bob"]["tied_with_leader"]


def test_exports_of_chosen_rows_and_columns(field):
    teams, ids = field
    private = teams["far"].enter(heard(), visibility="private", name="唇读")["id"]
    text = (
        teams["far"].get(TRACK + "export.csv", {"entry": f"{ids['best']},{private}", "column": "wer"}).content
    )
    assert [row[:4] for row in csv.reader(io.StringIO(text.decode("utf-8-sig")))] == [
        ["rank", "name", "team", "wer"],
        ["1", "'=1+1", "best", "0.625"],
        ["", "唇读", "far", "0.0"],
    ]
    assert text.startswith(b"\xef\xbb\xbf")
    assert teams["best"].get(API + "export.csv", {"entry": private}).json()["code"] == "unknown_entry"
    assert [row["name"] for row in Client().get(API + "export.json").json()["rows"]] == [
        "=1+1",
        "<b>",
        "a_b%",
    ]
    latex = Client().get(API + "export.tex").text
    assert all(
        part in latex
        for part in (r"\toprule", r"2 & \textless{}b\textgreater{} & close", r"3 & a\_b\% & far")
    )
    assert "唇读" in teams["far"].get(TRACK + "export/").text


def test_a_results_address_keeps_its_scores_through_a_rescore(scene, field):
    _, ids = field
    [address] = set(
        re.findall(
            r"http://testserver(/results/[^\"<}]+)", page := Client().get(f"/results/{ids['far']}/").text
        )
    )
    assert r"title = {{a\_b\%}}" in page
    scene.apply([row | {"text": "other"} for row in utterances(SPEAKERS)], ORGANIZED, rescore=True)
    work()
    assert ["WER 5.62 on" in Client().get(path).text for path in (address, f"/results/{ids['far']}/")] == [
        True,
        False,
    ]


def test_charts_of_speakers_steps_and_time(scene):
    scene.apply(utterances(SPEAKERS), protocol="cdsd-tta")
    for name, wrong in (("<b>$", [0]), ("second", [])):
        steps = zipped({"steps_0.tsv": as_tsv(heard(FIRSTS)), "steps_3.tsv": as_tsv(heard(wrong))})
        id_ = Entrant(f"team{len(name)}").enter(steps, file_name="s.zip", name=name)["id"]
    sources = re.findall(r'<img src="([^"]+\.svg\?[^"]+)"', Client().get(TRACK + "charts/").text)
    assert [re.search(r"(\w+)\.svg", source)[1] for source in sources] == [
        "speakers",
        "steps",
        "reductions",
        "record",
    ]
    assert all("<b>$" in texts_of(source) for source in sources[:3])
    assert "CER ↓" in texts_of(sources[3])
    assert (
        Client().get(f"/results/{id_}/steps.svg").status_code,
        Client().get(TRACK + "charts/macs.svg").status_code,
    ) == (200, 404)
    assert [team for _, team, _ in ranking(metric="cer", sort="-adaptation_p")] == ["team4", "team6"]
    Entrant("plain").enter(heard([0, 1]), declarations={"training": "zero-shot"})
    assert [ranking(metric="cer", sort=sort)[0][1] for sort in ("steps", "-steps", "-training")] == [
        "plain",
        "team6",
        "plain",
    ]
    assert Client().get(API + "export.csv").text.startswith("\ufeffrank,name,team,steps,training,cer,")


def test_charts_filters_and_players_of_bundles(scene):
    manifest = read_manifest(mixed_set(scene.folder / "set", sample=1))
    manifest = [
        row | {"scenario": "ab"[n % 2], "near_speakers": 1 + n // 2} for n, row in enumerate(manifest)
    ]
    track = "min_group_size = 1\nreferences_visible = true\nbundles.missing_video = true"
    scene.apply(manifest, track=track, protocol="realssa-sim", rounds=OPEN_ROUND + "metrics = []")
    ann = Entrant("ann")
    bundle = write_extractor(scene.folder / "b", "return np.convolve(mixture, np.ones(9), 'same')")
    entry = ann.enter(packed(bundle).read_bytes(), name="mean")
    Submission.objects.filter(id=entry["id"]).update(profile=entry["profile"] | {"macs": 144_000})
    assert f"{entry['groups']['scenario,near_speakers']['b,2']['si_snri']:.2f}" in texts_of(
        TRACK + "charts/scenarios.svg"
    )
    assert all("mean" in texts_of(f"{TRACK}charts/{name}.svg") for name in ("macs", "latency"))
    assert "Percent of frames missing" in texts_of(TRACK + "charts/missing-video.svg")
    assert [len(ranking(metric="si_snri", streaming=ms, sort="latency")) for ms in (0, 40)] == [0, 1]
    assert ann.get(f"/submissions/{entry['id']}/analysis/").text.count("<audio") == 4 * 3
    baseline = Client().get(API + "board/").json()["baseline"]["id"]
    assert compared(entry["id"], baseline).json()["difference"] == pytest.approx(entry["metrics"]["si_snri"])
    assert all(
        remark in Client().get(API + "export.tex").text for remark in ("run by the service", "baseline")
    )

    slower = Entrant("bob").enter(packed(bundle).read_bytes())
    Submission.objects.filter(id=slower["id"]).update(
        profile=entry["profile"] | {"latency_ms": {"cpu": 1000}}
    )
    assert [ranking(metric="si_snri", sort=sort)[0][1] for sort in ("latency", "-latency", "-macs")] == [
        "ann",
        "bob",
        "ann",
    ]
    Track.objects.update(shares_inputs=False)
    assert ann.get(f"/submissions/{entry['id']}/analysis/").status_code == 404


def test_error_analysis_only_where_references_are_visible(scene, chair):
    scene.apply(manifest := utterances() + utterances(split="private"), ORGANIZED)
    lab = Entrant("lab")
    path = f"/submissions/{lab.enter(hypotheses([3]) | hypotheses([4], split='private'))['id']}/analysis/"
    assert [each.get(path).status_code for each in (lab, chair)] == [404, 404]
    scene.apply(manifest, ORGANIZED, "references_visible = true")
    page = lab.get(path).text
    assert ("say → sing" in page, "public3" in page, "private4" in page, REFERENCE.split()[0] in page) == (
        True,
        True,
        False,
        True,
    )
    replies = [
        lab.get(path, {"split": "private"}),
        Entrant("rival").get(path),
        chair.get(path, {"split": "private"}),
    ]
    assert [reply.status_code for reply in replies] == [404, 404, 200]
    assert "rest on trust" in Client().get(TRACK).text


def test_published_rows_are_set_apart_and_never_in_a_demo(scene, field):
    assert "AutoAVSR" not in Client().get(TRACK).text
    scene.apply(top=ORGANIZED, track="reported = true")
    board, _, apart = Client().get(TRACK).text.partition("Reported, not verified")
    assert ("AutoAVSR" in board, "49.08" in apart, "10.11834/jig.250392" in apart) == (False, True, True)
    reply = Client().get(API + "board/").json()
    assert (reply["count"], reply["reported"][0]["rows"][2]) == (3, ["AutoAVSR, 2023", {"wer": 49.08}])
    assert "Falcon" in Client().get("/published/").text
    with pytest.raises(Refusal, match="never stand beside demo scores"):
        scene.apply(top="demo = true", track="reported = true")
