"""A fifth protocol takes one file, this one, and a line to register it."""

import numpy as np
import pytest

from evaluator.protocols import PROTOCOLS
from evaluator.protocols.base import Checked, Metric
from evaluator.protocols.error_rates import TranscriptProtocol, transcripts_by_step
from evaluator.readers.ids import IdIndex
from evaluator.readers.transcripts import read_transcripts
from evaluator.scoring import score
from tests.service.scene import TRACK, Entrant, hypotheses, ranking, utterances
from tests.support.data import write_tsv


class WholeSentences(TranscriptProtocol):
    name, version = "sentences", 1
    summary, upload_help = "Ranked by the share of sentences that are wholly right.", "One transcript file."
    inputs, task, libraries = ("video",), "transcribe", ()
    normalise = staticmethod(lambda texts: [text.lower() for text in texts])
    metrics = (Metric("accuracy", "Accuracy", "Sentences that are right, in percent", "higher"),)
    board_columns = group_columns = ("accuracy",)

    def check(self, test_set, upload, declarations, limits):
        transcripts = read_transcripts(upload, IdIndex(test_set), limits)
        return Checked(transcripts.texts, declarations, transcripts.notices)

    def collect(self, outputs, declarations):
        return Checked(transcripts_by_step(outputs)[0], declarations, [])

    def measure(self, test_set, checked, work):
        right = np.equal(self.normalise(test_set.column("text")), self.normalise(checked.outputs))
        return {"right": right.astype(int), "sentences": np.ones(len(right), int)}

    def summarise(self, totals, declarations):
        return {"accuracy": 100 * totals["right"] / totals["sentences"]}

    def ratio(self, key, tallies):
        return 100.0 * tallies["right"], tallies["sentences"]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(PROTOCOLS, WholeSentences.name, WholeSentences())


def test_it_gets_boards_intervals_comparisons_charts_exports_and_local_scoring(scene):
    scene.apply(utterances("".join(5 * speaker for speaker in "abcdefgh")), protocol="sentences")
    poor, good = hypotheses(range(0, 40, 5), count=40), hypotheses([], count=40)
    ids = [Entrant(name).enter(said)["id"] for name, said in (("poor", poor), ("good", good))]
    assert ranking(metric="accuracy") == [(1, "good", 100), (2, "poor", 80)]
    assert ranking(metric="accuracy", speaker="c")[1] == (2, "poor", 80)

    reader = Entrant("reader")
    compared = reader.get("/api/v1/compare/", {"a": ids[1], "b": ids[0]}).json()
    assert (compared["difference"], compared["sign_flip"]["p"]) == (20, 2 / 2**8)
    for page in (TRACK, TRACK + "charts/", TRACK + "export/", f"/results/{ids[0]}/", TRACK + "submit/"):
        assert reader.get(page).status_code == 200
    assert "Accuracy" in reader.get(TRACK).text
    local = score("sentences", scene.folder / "set", write_tsv(scene.folder / "poor.tsv", poor))
    assert local.metrics == {"accuracy": 80}
