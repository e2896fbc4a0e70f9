"""Finds the clips of a test set that are out of sync, or whose face is not the one that speaks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evaluator.datasets.speakers.faces import Crop
from evaluator.datasets.tracking import UNSHOWN, tracked
from evaluator.judges import judge_identity, load_syncnet
from evaluator.judges.fetching import refuse_if
from evaluator.messages import Refusal
from evaluator.metrics.snr import is_silent
from evaluator.progress import Progress
from evaluator.readers.manifest import read_test_set
from evaluator.sync.offsets import LARGEST_SHIFT, Sync, find_sync
from evaluator.testset import Utterance

Verdict = Literal["in_sync", "out_of_sync", "wrong_face", "silent", "too_short", "unreadable"]


@dataclass(frozen=True)
class Tolerance:
    max_offset: int
    min_confidence: float

    def verdict(self, sync: Sync) -> Verdict:
        if not sync.confidence >= self.min_confidence:
            return "wrong_face"
        return "out_of_sync" if abs(sync.offset) > self.max_offset else "in_sync"


@dataclass(frozen=True)
class CheckedClip:
    id: str
    verdict: Verdict
    sync: Sync | None = None
    # The fields that were compared.
    picture: str | None = None
    sound: str | None = None
    fault: str | None = None


@dataclass(frozen=True)
class SyncFindings:
    judge: str
    shape: str
    clips: list[CheckedClip]


def check_sync(
    location: Path,
    weights: Path,
    tolerance: Tolerance,
    crop: float | None = None,
    lower: float | None = None,
    jobs: int = 1,
    progress: Progress = UNSHOWN,
) -> SyncFindings:
    """`crop` and `lower` move the square that is cut from a `face`. A faulty clip does not stop the rest."""
    test_set, syncnet = read_test_set(location), load_syncnet(str(weights))
    # Only now, since loading the judge is what says that torch is missing.
    from evaluator.judges.torch_runtime import infer_each
    from evaluator.sync import inputs

    refuse_if(inputs.missing_pictures(syncnet.shape, test_set))
    usual = inputs.usual_crop(syncnet.shape)
    face_crop = Crop(crop or usual.side, usual.lower if lower is None else lower)

    def check(utterance: Utterance) -> CheckedClip:
        id_ = utterance["id"]
        try:
            picture = inputs.require_picture(syncnet.shape, utterance)
            path = test_set.folder / utterance[picture]
            lips = syncnet.embed_lips(inputs.read_pictures(syncnet.shape, picture, path, face_crop))
            speech, sound = inputs.read_speech(test_set.folder, utterance)
        except Refusal as refusal:
            return CheckedClip(id_, "unreadable", fault=str(refusal))
        voice = syncnet.embed_voice(speech)
        # With fewer windows, the outer shifts would be compared with padding alone.
        if min(len(lips), len(voice)) <= LARGEST_SHIFT or not (sync := find_sync(lips, voice)):
            return CheckedClip(id_, "too_short", None, picture, sound)
        if is_silent(speech.astype(float)):
            return CheckedClip(id_, "silent", None, picture, sound)
        return CheckedClip(id_, tolerance.verdict(sync), sync, picture, sound)

    clips = tracked(progress, infer_each(check, test_set.utterances, jobs), len(test_set), "Checking sync")
    return SyncFindings(judge_identity("syncnet", str(weights)), syncnet.shape.name, list(clips))
