"""`lrs2-id`: zero-shot lip reading, ranked by pooled word error rate."""

from collections.abc import Sequence

from evaluator.declarations import Declaration, Declarations
from evaluator.limits import Limits
from evaluator.messages import gettext_noop, message
from evaluator.metrics.wer import count_word_edits
from evaluator.normalisers import normalise_english
from evaluator.protocols.base import (
    MAIN_DIVISION,
    Checked,
    Division,
    Metric,
    Scores,
    Summary,
    Tallies,
    Totals,
    Work,
)
from evaluator.protocols.error_rates import (
    EDIT_KEYS,
    EDIT_METRICS,
    TranscriptProtocol,
    edit_tallies,
    pooled_scores,
    transcripts_by_step,
)
from evaluator.readers.archives import Member
from evaluator.readers.ids import IdIndex
from evaluator.readers.transcripts import read_transcripts
from evaluator.readers.uploads import Upload
from evaluator.testset import TestSet

SEEN_DIVISION = "trained-on-lrs2"


class ZeroShotLipReading(TranscriptProtocol[list[str]]):
    name = "lrs2-id"
    version = 1
    summary = gettext_noop(
        "Ranked by word error rate: all edits over all reference words. A model sees one utterance at a "
        "time, with no speaker label and no memory of the others."
    )
    upload_help = gettext_noop("One transcript file, or a zip with a .txt or .json file for each utterance.")
    inputs = ("video",)
    task = "transcribe"
    normalise = staticmethod(normalise_english)
    libraries = ("numpy", "rapidfuzz")
    metrics = (
        Metric("wer", gettext_noop("WER"), gettext_noop("Word error rate, in percent"), "lower"),
        Metric(
            "wer_speaker_mean",
            gettext_noop("Speaker mean"),
            gettext_noop("Mean of the speakers' word error rates, in percent"),
            "lower",
            across_speakers=True,
        ),
        *EDIT_METRICS,
        Metric("reference_length", gettext_noop("Words"), gettext_noop("Reference words"), decimals=0),
    )
    board_columns = ("wer", "wer_speaker_mean", *EDIT_KEYS)
    group_columns = ("wer", *EDIT_KEYS, "reference_length")
    declarations = (
        Declaration(
            "trained_on_lrs2",
            gettext_noop("Trained on LRS2"),
            gettext_noop(
                "LRS2-ID is drawn from LRS2's own lists, so a model trained on LRS2 has seen it. "
                "Such entries are ranked apart."
            ),
            {False: gettext_noop("No"), True: gettext_noop("Yes")},
            default=False,
        ),
    )
    divisions = (
        Division(MAIN_DIVISION, gettext_noop("Zero-shot")),
        Division(
            SEEN_DIVISION,
            gettext_noop("Trained on LRS2"),
            gettext_noop("These models may have seen the test set in training, so they are ranked apart."),
        ),
    )

    def division_of(self, declarations: Declarations) -> str:
        return SEEN_DIVISION if declarations["trained_on_lrs2"] else MAIN_DIVISION

    def check(
        self, test_set: TestSet, upload: Upload, declarations: Declarations, limits: Limits
    ) -> Checked[list[str]]:
        transcripts = read_transcripts(upload, IdIndex(test_set), limits)
        return Checked(transcripts.texts, declarations, transcripts.notices)

    def collect(self, outputs: Sequence[Member], declarations: Declarations) -> Checked[list[str]]:
        return Checked(transcripts_by_step(outputs)[0], declarations, [])

    def measure(self, test_set: TestSet, checked: Checked[list[str]], work: Work) -> Tallies:
        references = normalise_english(test_set.column("text"))
        return edit_tallies(count_word_edits(references, normalise_english(checked.outputs), work.jobs))

    def tokens(
        self, test_set: TestSet, checked: Checked[list[str]]
    ) -> tuple[list[list[str]], list[list[str]]]:
        references, hypotheses = map(normalise_english, (test_set.column("text"), checked.outputs))
        return list(map(str.split, references)), list(map(str.split, hypotheses))

    def summarise(self, totals: Totals, declarations: Declarations) -> Scores:
        return pooled_scores("wer", totals)

    def across_speakers(self, totals: Tallies, declarations: Declarations, labelled: bool) -> Summary:
        if not labelled:
            reason = message("no_speakers", gettext_noop('The test set has no "speaker" labels.'))
            return Summary(unavailable={"wer_speaker_mean": reason})
        spoke = totals["reference_length"] > 0
        errors = sum(totals[key][spoke] for key in EDIT_KEYS)
        return Summary({"wer_speaker_mean": float((100 * errors / totals["reference_length"][spoke]).mean())})
