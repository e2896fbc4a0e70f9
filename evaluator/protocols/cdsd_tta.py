"""`cdsd-tta`: dysarthric Mandarin with test-time adaptation, ranked by pooled character error rate."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Any

import numpy as np

from evaluator.declarations import Declaration, Declarations
from evaluator.limits import Limits
from evaluator.messages import Refusal, gettext_noop, message
from evaluator.metrics.edits import count_edits, edit_distances, error_rate
from evaluator.normalisers import normalise_mandarin
from evaluator.protocols.base import Checked, Metric, Scores, Summary, Tallies, Totals, Work
from evaluator.protocols.error_rates import (
    EDIT_METRICS,
    TranscriptProtocol,
    edit_tallies,
    pooled_scores,
    transcripts_by_step,
)
from evaluator.readers.archives import Member
from evaluator.readers.ids import IdIndex
from evaluator.readers.steps import split_into_steps, step_in_name
from evaluator.readers.transcripts import read_transcripts
from evaluator.readers.uploads import Upload
from evaluator.statistics.paired import paired_t_test
from evaluator.testset import TestSet

STEPS = {
    0: gettext_noop("No adaptation"),
    1: gettext_noop("1 step"),
    3: gettext_noop("3 steps"),
    5: gettext_noop("5 steps"),
    10: gettext_noop("10 steps"),
}
STEP_KEYS = tuple(f"cer_steps_{count}" for count in STEPS)
TRAINING_CONDITIONS: Mapping[Any, str] = {
    "undeclared": gettext_noop("Not declared"),
    "leave-one-out": gettext_noop("Leave one speaker out"),
    "zero-shot": gettext_noop("Zero-shot"),
    "pretrained-leave-one-out": gettext_noop("Pretrained, then leave one out"),
}

METRICS = (
    Metric(
        "cer",
        gettext_noop("CER"),
        gettext_noop("Character error rate at the declared step count, in percent"),
        "lower",
    ),
    *(
        Metric(key, label, gettext_noop("Character error rate at this step count, in percent"), "lower")
        for key, label in zip(STEP_KEYS, STEPS.values(), strict=True)
    ),
    Metric(
        "cer_reduction",
        gettext_noop("Reduction"),
        gettext_noop("CER at step 0 minus CER at the declared step, in points"),
        "higher",
        self_reported=True,
    ),
    Metric(
        "cer_relative_reduction",
        gettext_noop("Relative reduction"),
        gettext_noop("The reduction as a percentage of CER at step 0"),
        "higher",
        self_reported=True,
    ),
    Metric(
        "cer_best_reduction",
        gettext_noop("Best in hindsight"),
        gettext_noop("CER at step 0 minus CER at the best adapted step, chosen in hindsight, in points"),
        "higher",
        self_reported=True,
    ),
    Metric(
        "adaptation_t",
        gettext_noop("t"),
        gettext_noop("Paired t statistic over speakers, step 0 against the declared step"),
        self_reported=True,
        across_speakers=True,
    ),
    Metric(
        "adaptation_df",
        gettext_noop("df"),
        gettext_noop("Degrees of freedom of the paired t-test"),
        decimals=0,
        across_speakers=True,
    ),
    Metric(
        "adaptation_p",
        gettext_noop("p"),
        gettext_noop("Two-sided p-value of the paired t-test over speakers, uncorrected"),
        decimals=4,
        is_p_value=True,
        self_reported=True,
        across_speakers=True,
    ),
    Metric(
        "utterance_reduction_mean",
        gettext_noop("Utterance mean"),
        gettext_noop("Mean of the per-utterance reductions, in points"),
        "higher",
        self_reported=True,
    ),
    Metric(
        "utterance_reduction_sd",
        gettext_noop("Utterance spread"),
        gettext_noop("Standard deviation of the per-utterance reductions, in points"),
        self_reported=True,
    ),
    Metric(
        "utterances_improved",
        gettext_noop("Improved"),
        gettext_noop("Utterances that adaptation made better"),
        "higher",
        decimals=0,
        self_reported=True,
    ),
    Metric(
        "utterances_worsened",
        gettext_noop("Worsened"),
        gettext_noop("Utterances that adaptation made worse"),
        "lower",
        decimals=0,
        self_reported=True,
    ),
    *EDIT_METRICS,
    Metric("reference_length", gettext_noop("Characters"), gettext_noop("Reference characters"), decimals=0),
)


class AdaptedDysarthricSpeech(TranscriptProtocol[dict[int, list[str]]]):
    name = "cdsd-tta"
    version = 1
    summary = gettext_noop(
        "Ranked by character error rate at the number of adaptation steps that each entry declared. "
        "A bad step 0 buys any reduction, so reductions never order the board."
    )
    upload_help = gettext_noop(
        "One transcript file for no adaptation, or a zip of steps_0 and any of steps_1, steps_3, steps_5 "
        "and steps_10."
    )
    inputs = ("audio", "video")
    task = "adapt"
    shared_labels = ("speaker",)  # To leave one out.
    normalise = staticmethod(normalise_mandarin)
    libraries = ("numpy", "opencc", "rapidfuzz", "scipy")
    metrics = METRICS
    board_columns = ("cer", "cer_steps_0", "cer_reduction", "adaptation_p")
    group_columns = ("cer", *STEP_KEYS, "cer_reduction", "cer_best_reduction")
    series = STEP_KEYS
    series_title = gettext_noop("CER by adaptation step")
    declarations = (
        Declaration(
            "steps",
            gettext_noop("Steps"),
            gettext_noop("The adaptation step count that ranks. By default, the largest in the upload."),
            dict(STEPS.items()),
            default=None,
            on_board=True,
        ),
        Declaration(
            "training",
            gettext_noop("Training"),
            gettext_noop("How the model was trained with respect to the test speakers."),
            TRAINING_CONDITIONS,
            default="undeclared",
            on_board=True,
        ),
    )

    def check(
        self, test_set: TestSet, upload: Upload, declarations: Declarations, limits: Limits
    ) -> Checked[dict[int, list[str]]]:
        steps = split_into_steps(upload, list(STEPS))
        declared = int(declarations.get("steps", max(steps)))
        if declared not in steps:
            raise Refusal(
                "declared_step_missing",
                gettext_noop(
                    "You declared %(steps)s steps, but the upload has no steps_%(steps)s. Send a folder or "
                    "zip with steps_0 and steps_%(steps)s, or declare a step that it has."
                ),
                steps=declared,
            )
        index = IdIndex(test_set)
        read = {count: read_transcripts(step, index, limits) for count, step in steps.items()}
        notices = list({str(notice): notice for step in read.values() for notice in step.notices}.values())
        if upload.is_one_file and step_in_name(upload.name):
            template = gettext_noop("One file counts as no adaptation. To report adaptation, add steps_0.")
            notices.append(message("one_step_only", template))
        outputs = {count: step.texts for count, step in read.items()}
        return Checked(outputs, declarations | {"steps": declared}, notices)

    def declare_run(self, declarations: Declarations, steps: int, per_speaker: bool) -> Declarations:
        if int(declared := declarations.get("steps", steps)) > steps:
            template = gettext_noop(
                "You declared %(declared)s steps, but bundle.toml adapts for %(steps)s. Change one of them."
            )
            raise Refusal("declared_step_missing", template, declared=declared, steps=steps)
        training = declarations["training"]
        if per_speaker and training == "zero-shot":
            template = gettext_noop(
                "A checkpoint for each speaker is not zero-shot. Declare that one speaker was left out."
            )
            raise Refusal("bad_declaration", template)
        training = "leave-one-out" if per_speaker and training == "undeclared" else training
        return declarations | {"steps": declared, "training": training}

    def collect(self, outputs: Sequence[Member], declarations: Declarations) -> Checked[dict[int, list[str]]]:
        return Checked(transcripts_by_step(outputs), declarations, [])

    def measure(self, test_set: TestSet, checked: Checked[dict[int, list[str]]], work: Work) -> Tallies:
        references = normalise_mandarin(test_set.column("text"))
        declared = int(checked.declarations["steps"])
        edits = count_edits(references, normalise_mandarin(checked.outputs[declared]), work.jobs)
        errors = {
            count: edit_distances(references, normalise_mandarin(texts), work.jobs)
            for count, texts in checked.outputs.items()
            if count != declared
        } | {declared: edits.errors}

        has_rate = edits.reference_length > 0
        reductions = 100 * (errors[0] - edits.errors) * has_rate / np.maximum(edits.reference_length, 1)
        return {
            **edit_tallies(edits),
            **{f"errors_steps_{count}": errors[count] for count in sorted(errors)},
            "with_rate": has_rate,
            "reduction": reductions,
            "reduction_squared": reductions**2,
            "improved": reductions > 0,
            "worsened": reductions < 0,
        }

    def tokens(
        self, test_set: TestSet, checked: Checked[dict[int, list[str]]]
    ) -> tuple[list[str], list[str]]:
        ranking = checked.outputs[int(checked.declarations["steps"])]
        return normalise_mandarin(test_set.column("text")), normalise_mandarin(ranking)

    def summarise(self, totals: Totals, declarations: Declarations) -> Scores:
        length = totals["reference_length"]
        errors = {count: totals[key] for count in STEPS if (key := f"errors_steps_{count}") in totals}
        scores = pooled_scores("cer", totals)
        scores |= {f"cer_steps_{count}": error_rate(errors[count], length) for count in errors}
        if len(errors) == 1:
            return scores
        removed = errors[0] - errors[int(declarations["steps"])]
        fewest = min(errors[count] for count in errors if count)
        return scores | {
            "cer_reduction": error_rate(removed, length),
            "cer_relative_reduction": error_rate(removed, errors[0]),
            "cer_best_reduction": error_rate(errors[0] - fewest, length),
            **_spread_of_reductions(totals),
        }

    def across_speakers(self, totals: Tallies, declarations: Declarations, labelled: bool) -> Summary:
        if declarations["steps"] == 0:
            return Summary()
        spoke = totals["reference_length"] > 0
        before, after = (
            100 * totals[f"errors_steps_{count}"][spoke] / totals["reference_length"][spoke]
            for count in (0, declarations["steps"])
        )
        if (test := paired_t_test(before, after)) is None:
            template = gettext_noop("The t-test needs two or more speakers whose reductions differ.")
            reason = message("no_spread", template)
            return Summary(unavailable={"adaptation_t": reason, "adaptation_p": reason})
        return Summary({"adaptation_t": test.t, "adaptation_df": test.df, "adaptation_p": test.p})


def _spread_of_reductions(totals: Totals) -> Scores:
    count, total = totals["with_rate"], totals["reduction"]
    squared_deviations = max(0, totals["reduction_squared"] - total**2 / count) if count else 0
    return {
        "utterance_reduction_mean": total / count if count else None,
        "utterance_reduction_sd": sqrt(squared_deviations / (count - 1)) if count > 1 else None,
        "utterances_improved": totals["improved"],
        "utterances_worsened": totals["worsened"],
    }
