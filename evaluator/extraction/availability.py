"""Whether a metric can be measured on this machine and this test set."""

from collections.abc import Mapping

from evaluator.extraction.judged_measures import DEFAULT_LANGUAGE, error_rate_key, language_of, voice_field
from evaluator.judges import judge_unavailable
from evaluator.judges.store import location
from evaluator.messages import Message, Refusal, gettext_noop, message
from evaluator.metrics.pesq import pesq_unavailable
from evaluator.protocols.base import NOT_APPLICABLE, Metric
from evaluator.testset import TestSet


def error_rate_keys(test_set: TestSet) -> list[str]:
    return sorted(
        {error_rate_key(utterance) for utterance in test_set.utterances if "text" in utterance}, reverse=True
    )


def why_unavailable(metric: Metric, test_set: TestSet, judges: Mapping[str, str]) -> Message | None:
    if metric.judge_kind == "asr" and metric.key not in (keys := error_rate_keys(test_set)):
        if keys or metric.key == "cer":
            template = gettext_noop(
                'Utterances whose "language" is Mandarin get "cer", and all others "wer".'
            )
            return message(NOT_APPLICABLE, template)
        return message(
            "no_text", gettext_noop('The test set has no "text". Add the words of each utterance.')
        )
    if metric.judge_kind == "speaker" and not any(map(voice_field, test_set.utterances)):
        return message(
            "no_voice", gettext_noop('The test set has no "enrollment" or "target". Add one of them.')
        )
    if metric.judge_kind == "syncnet":
        return judge_unavailable("syncnet", judges["syncnet"]) or _no_pictures(test_set, judges["syncnet"])
    if kind := metric.judge_kind:
        absent = judge_unavailable(kind, judges[kind])
        return absent or (_unknown_language(test_set, judges[kind]) if kind == "asr" else None)
    return pesq_unavailable() if metric.key == "pesq" else None


def _no_pictures(test_set: TestSet, judge: str) -> Message | None:
    """Reads the weights, so that those which do not fit are refused before anything is scored."""
    from evaluator.sync.inputs import missing_pictures
    from evaluator.sync.weights import load_network

    return missing_pictures(load_network(location("syncnet", judge)).shape, test_set)


def _unknown_language(test_set: TestSet, judge: str) -> Message | None:
    from evaluator.judges.whisper_setup import WhisperSetup

    try:
        for language in set(map(language_of, test_set.utterances)) - {DEFAULT_LANGUAGE}:
            WhisperSetup(location("asr", judge)).prompt(language)
    except Refusal as refusal:
        return refusal.message
    return None
