"""The models that judge speech. A judge is a kind (`asr`, `speaker`, `nisqa` or `syncnet`) and a name.

Importing this package is quick: each judge's libraries are imported when it is loaded.
"""

from evaluator.judges.fetching import fetch_judge
from evaluator.judges.interfaces import QualityRater, Recogniser, SpeakerEncoder
from evaluator.judges.loading import load_nisqa, load_recogniser, load_speaker_encoder, load_syncnet
from evaluator.judges.store import DEFAULT_JUDGES, judge_identity, judge_unavailable

__all__ = [
    "DEFAULT_JUDGES",
    "QualityRater",
    "Recogniser",
    "SpeakerEncoder",
    "fetch_judge",
    "judge_identity",
    "judge_unavailable",
    "load_nisqa",
    "load_recogniser",
    "load_speaker_encoder",
    "load_syncnet",
]
