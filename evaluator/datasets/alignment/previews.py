"""What reviewers play, made when it is first wanted and kept in the work folder."""

from pathlib import Path

from filelock import FileLock

from evaluator.datasets.alignment.correlation import RATE
from evaluator.datasets.alignment.cutting import PREVIEW, write_pictures
from evaluator.datasets.alignment.ledger import Candidate, Ledger
from evaluator.datasets.alignment.searching import labelled_sound
from evaluator.datasets.writing import write_sound


def labelled_preview(ledger: Ledger, candidate: Candidate) -> Path:
    if not (path := ledger.folder / f"previews/{candidate.id}-labelled.wav").exists():
        write_sound(path, labelled_sound(ledger.inputs, candidate.utterance), RATE)
    return path


def found_preview(ledger: Ledger, candidate: Candidate) -> Path:
    """Small and with its sound, so that a reviewer can tell whether the lips match."""
    place = candidate.place
    recording = ledger.recording(place.recording)
    path = ledger.folder / f"previews/{candidate.id}.{'mp4' if recording.filmed else 'wav'}"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            sound = recording.excerpt(place.start, place.length)
            if recording.filmed:
                write_pictures(recording, place, {path: PREVIEW}, sound)
            else:
                write_sound(path, sound, RATE)
    return path
