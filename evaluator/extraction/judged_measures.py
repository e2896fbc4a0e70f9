"""Each function gives a batch of clips' values, from a judge that is loaded in this process."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from evaluator import judges
from evaluator.extraction.clips import Clip, as_judges_hear
from evaluator.extraction.signal_measures import WORST_MOS, Values
from evaluator.judges.languages import language_code
from evaluator.metrics.edits import count_edits
from evaluator.metrics.snr import is_silent
from evaluator.metrics.wer import count_word_edits
from evaluator.normalisers import normalise_mandarin
from evaluator.readers.video import video_digest
from evaluator.testset import Utterance

Verdict = TypeVar("Verdict")

DEFAULT_LANGUAGE = "en"
WORST_SIMILARITY = -100.0
# Distances have no bound of their own. Speech scores about a tenth of this.
WORST_SYNC = {"sync_confidence": 0.0, "sync_distance": 100.0}
MOST_FRAMES_UNHEARD = 5
NISQA_KEYS = ("nisqa_mos", "nisqa_noisiness", "nisqa_discontinuity", "nisqa_coloration", "nisqa_loudness")


def language_of(utterance: Utterance) -> str:
    return language_code(utterance.get("language", DEFAULT_LANGUAGE))


def error_rate_key(utterance: Utterance) -> str:
    return "cer" if language_of(utterance) == "zh" else "wer"


def voice_field(utterance: Utterance) -> str | None:
    return next((field for field in ("enrollment", "target") if field in utterance), None)


def measure_nisqa(clips: Sequence[Clip], judge: str, jobs: int) -> list[Values]:
    return _hear(clips, judges.load_nisqa(judge, jobs).rate, dict.fromkeys(NISQA_KEYS, WORST_MOS))


def measure_error_rates(clips: Sequence[Clip], judge: str, jobs: int) -> list[Values]:
    recogniser = judges.load_recogniser(judge, jobs)
    values: list[Values] = [{} for _ in clips]
    places_by_language: dict[str, list[int]] = {}
    for place, clip in enumerate(clips):
        if "text" in clip.utterance:
            places_by_language.setdefault(language_of(clip.utterance), []).append(place)

    for language, places in places_by_language.items():
        alike = [clips[place] for place in places]
        key = error_rate_key(alike[0].utterance)
        heard = _hear(alike, partial(recogniser.transcribe, language=language), "")
        sides = [clip.utterance["text"] for clip in alike], heard
        if key == "cer":
            edits = count_edits(normalise_mandarin(sides[0]), normalise_mandarin(sides[1]))
        else:
            references, hypotheses = (
                list(map(_plain_words, recogniser.normalise_english(side))) for side in sides
            )
            edits = count_word_edits(references, hypotheses)
        for place, errors, length in zip(
            places, edits.errors.tolist(), edits.reference_length.tolist(), strict=True
        ):
            values[place] = {key: 100 * errors, f"{key}_weight": length}
    return values


def measure_similarity(clips: Sequence[Clip], judge: str, jobs: int) -> list[Values]:
    encoder = judges.load_speaker_encoder(judge, jobs)
    purpose = f"voice by {judges.judge_identity('speaker', judge)}"

    def enrolled(clip: Clip, field: str) -> NDArray[np.float32] | None:
        signal, rate = clip.reference(field)
        return None if is_silent(signal) else encoder.embed([as_judges_hear(signal, rate)])[0]

    values: list[Values] = []
    for clip, heard in zip(clips, _hear(clips, lambda batch: list(encoder.embed(batch)), None), strict=True):
        field = voice_field(clip.utterance)
        voice = clip.cached(purpose, (field,), partial(enrolled, clip, field)) if field else None
        if voice is None:
            values.append({})
        else:
            values.append(
                {"speaker_similarity": WORST_SIMILARITY if heard is None else 100 * float(heard @ voice)}
            )
    return values


def measure_sync(clips: Sequence[Clip], judge: str, jobs: int) -> list[Values]:
    from evaluator.judges.torch_runtime import infer_each
    from evaluator.sync.inputs import picture_field, read_pictures
    from evaluator.sync.offsets import find_sync

    syncnet, identity = judges.load_syncnet(judge), judges.judge_identity("syncnet", judge)

    def measure(clip: Clip) -> Values:
        if not (field := picture_field(syncnet.shape, clip.utterance)):
            return {}
        pictures = read_pictures(syncnet.shape, field, path := clip.folder / clip.utterance[field])
        purpose = f"lips in the {field} {video_digest(path)} by {identity}"
        if not len(lips := clip.cached(purpose, (), partial(syncnet.embed_lips, pictures))):
            return {}
        if clip.is_silent:
            return WORST_SYNC
        voice = syncnet.embed_voice(as_judges_hear(clip.output, clip.rate))
        # Where no reference fixes the length, an output could be only the stretch that matches best.
        if clip.expected is None and len(voice) < len(lips) - MOST_FRAMES_UNHEARD:
            return WORST_SYNC
        sync = find_sync(lips, voice)
        # NaN fails the comparison too.
        if sync is None or not sync.distance < WORST_SYNC["sync_distance"]:
            return WORST_SYNC
        return {"sync_confidence": sync.confidence, "sync_distance": sync.distance}

    return list(infer_each(measure, clips, jobs))


def _hear(
    clips: Sequence[Clip],
    judge: Callable[[list[NDArray[np.float32]]], Sequence[Verdict]],
    of_silence: Verdict,
) -> list[Verdict]:
    audible = [as_judges_hear(clip.output, clip.rate) for clip in clips if not clip.is_silent]
    verdicts = iter(judge(audible) if audible else ())
    return [of_silence if clip.is_silent else next(verdicts) for clip in clips]


def _plain_words(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())
