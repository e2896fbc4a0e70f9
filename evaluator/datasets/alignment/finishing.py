"""Writes the test set of the accepted utterances."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from evaluator.datasets.alignment.correlation import RATE
from evaluator.datasets.alignment.cutting import FACE, Crop, upright_size, write_pictures
from evaluator.datasets.alignment.ledger import Ledger, State
from evaluator.datasets.alignment.matching import Place
from evaluator.datasets.alignment.media import bad_file
from evaluator.datasets.alignment.recordings import Recording
from evaluator.datasets.alignment.shares import Shares, shares_of
from evaluator.datasets.alignment.steps import Steps
from evaluator.datasets.faults import Faults
from evaluator.datasets.writing import new_folder, write_manifest, write_sound
from evaluator.messages import Refusal, quote
from evaluator.testset import MEDIA_FIELDS, Utterance

EVERY_RECORDING = ""
SUFFIXES = {"audio": "wav", "face": "mp4", "video": "mp4"}


def write_test_set(
    ledger: Ledger,
    target: Path,
    steps: Steps,
    reviewers: int,
    crops: Mapping[str, Crop],
    partial: bool = False,
) -> Shares:
    """`crops` are by recording, by speaker, or for `EVERY_RECORDING`."""
    entries = ledger.entries()
    shares = shares_of(entries, reviewers)
    _require_decided(shares, partial)
    accepted = [(e.utterance, e.place) for e in entries if e.place and e.state(reviewers) == State.accepted]
    by_speaker = ledger.recordings()
    recordings = {each.name: each for group in by_speaker.values() for each in group}
    crop_of = _checked_crops(by_speaker, {place.recording for _, place in accepted}, crops)

    def files_of(utterance: Utterance, place: Place) -> dict[str, str]:
        recording, crop = recordings[place.recording], crop_of.get(place.recording)
        # Named by what they show, so that a resumed run keeps only what is still right.
        name = sha256(repr((utterance["id"], place, recording.size, crop)).encode()).hexdigest()[:20]
        fields = ["audio", *(["face"] if recording.filmed else []), *(["video"] if crop else [])]
        return {field: f"{field}/{name}.{SUFFIXES[field]}" for field in fields}

    with new_folder(target, resumed_by="dataset align write") as folder:
        files = [files_of(*each) for each in accepted]

        def cut(row: int) -> None:
            place = accepted[row][1]
            recording, crop = recordings[place.recording], crop_of.get(place.recording)
            paths = {field: folder / name for field, name in files[row].items()}
            if all(path.exists() for path in paths.values()):
                return
            write_sound(paths["audio"], recording.excerpt(place.start, place.length), RATE)
            if recording.filmed:
                write_pictures(
                    recording, place, {paths["face"]: FACE} | ({paths["video"]: crop.look} if crop else {})
                )

        steps.run("Cutting", cut, range(len(accepted))).refuse_if_any()
        for stale in set(folder.glob("*/*")).difference(
            folder / name for each in files for name in each.values()
        ):
            stale.unlink()
        labels = (
            {key: value for key, value in each.items() if key not in MEDIA_FIELDS} for each, _ in accepted
        )
        write_manifest(folder, (label | media for label, media in zip(labels, files, strict=True)))
    return shares


def _require_decided(shares: Shares, partial: bool) -> None:
    if (waiting := shares.total[State.to_search]) and not partial:
        template = "Utterances still to be searched for: %(count)s. Search again, or give --partial."
        raise Refusal("search_unfinished", template, count=waiting)
    if (waiting := shares.total[State.in_review]) and not partial:
        template = (
            "Utterances that lack the agreement of %(reviewers)s: %(count)s. Finish the review, "
            "leave them out with --partial, or take them unreviewed with --reviewers 0."
        )
        raise Refusal("review_unfinished", template, count=waiting, reviewers=shares.reviewers)
    if not shares.total[State.accepted]:
        raise Refusal("nothing_accepted", "No utterance is accepted, so there is no test set to write.")


def _checked_crops(
    by_speaker: Mapping[str, list[Recording]], used: set[str], crops: Mapping[str, Crop]
) -> dict[str, Crop]:
    faults, crop_of = Faults(), {}
    names = {EVERY_RECORDING, *by_speaker, *(each.name for group in by_speaker.values() for each in group)}
    for name in sorted(crops.keys() - names):
        faults.add(
            "bad_crop", "--crop names %(name)s, which is neither a speaker nor a recording.", name=quote(name)
        )
    for speaker, group in by_speaker.items():
        for recording in (each for each in group if each.name in used):
            with faults.gathered():
                if not recording.path.is_file() or recording.path.stat().st_size != recording.size:
                    raise bad_file(recording.path, "is missing, or has changed since the search")
                if crops and recording.filmed:
                    crop = crops.get(recording.name) or crops.get(speaker) or crops.get(EVERY_RECORDING)
                    crop_of[recording.name] = _fitting(crop, recording.path)
    faults.refuse_if_any()
    return crop_of


def _fitting(crop: Crop | None, path: Path) -> Crop:
    if crop is None:
        raise bad_file(path, "has no --crop, though others have. Give one for it or for its speaker")
    width, height = upright_size(path)
    if crop.left + crop.side > width or crop.top + crop.side > height:
        raise bad_file(
            path, f"is {width} × {height}, so the crop {','.join(map(str, crop))} leaves the picture"
        )
    return crop
