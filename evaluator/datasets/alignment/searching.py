"""Checks the inputs, and searches for every utterance that waits for it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from evaluator.datasets.alignment.ledger import Entry, Inputs, Ledger, State
from evaluator.datasets.alignment.matching import CONFIRMED, Matcher, Place
from evaluator.datasets.alignment.media import Samples, bad_file, sound_of
from evaluator.datasets.alignment.recordings import Recording, list_recordings
from evaluator.datasets.alignment.steps import Steps
from evaluator.datasets.faults import Faults
from evaluator.messages import Refusal, quote
from evaluator.readers.manifest import read_test_set
from evaluator.testset import Utterance

RESULTS_A_COMMIT = 50


def search(
    test_set: Path,
    recordings: Path,
    work: Path,
    steps: Steps,
    speakers: Sequence[str] = (),
    threshold: float | None = None,
) -> Ledger:
    labelled = read_test_set(test_set, required=("speaker", "text", "audio"))
    if not recordings.is_dir():
        template = "%(path)s is not a folder. Give the one that has a folder of recordings for each speaker."
        raise Refusal("no_recordings", template, path=str(recordings))
    faults = Faults()
    known = dict.fromkeys(labelled.column("speaker"))
    sizes: dict[str, dict[str, int]] = {}
    for speaker in speakers or known:
        with faults.gathered():
            if speaker not in known:
                raise Refusal("no_speaker", "The test set has no speaker %(name)s.", name=quote(speaker))
            sizes[speaker] = {
                path.relative_to(recordings).as_posix(): path.stat().st_size if path.exists() else 0
                for path in list_recordings(recordings, speaker)
            }
    utterances = [each for each in labelled.utterances if not speakers or each["speaker"] in speakers]
    threshold = CONFIRMED if threshold is None else threshold
    inputs = Inputs(str(labelled.folder.resolve()), str(recordings.resolve()), sizes, threshold)

    ledger = Ledger.created(work)
    faults += steps.run("Reading utterances", partial(labelled_sound, inputs), utterances)
    every_recording = [each for group in ledger.recordings(inputs).values() for each in group]
    faults += steps.run("Decoding recordings", Recording.decode, every_recording)
    faults.refuse_if_any()
    ledger.begin(inputs, utterances)
    search_waiting(ledger, steps)
    return ledger


def search_waiting(ledger: Ledger, steps: Steps) -> None:
    steps.run(
        "Searching, by speaker", partial(search_speaker, ledger), list(ledger.inputs.sizes)
    ).refuse_if_any()


def search_speaker(ledger: Ledger, speaker: str) -> None:
    inputs = ledger.inputs
    matcher = Matcher(ledger.recordings(inputs)[speaker], inputs.threshold)
    found: list[tuple[Entry, Place | None]] = []
    for entry in ledger.entries(speaker):
        place = entry.place
        if entry.state(reviewers=0) == State.to_search:
            place = matcher.find(labelled_sound(inputs, entry.utterance), entry.rejected)
            found.append((entry, place))
        if place:
            matcher.passed(place)
        if len(found) == RESULTS_A_COMMIT:
            ledger.propose(found)
            found.clear()
    ledger.propose(found)


def labelled_sound(inputs: Inputs, utterance: Utterance) -> Samples:
    path = Path(inputs.test_set, utterance["audio"])
    if not (pieces := list(sound_of(path))):
        raise bad_file(path, "has no sound")
    return np.concatenate(pieces)
