"""The paper's tables of sizes and overlap, and the speakers to choose from."""

from dataclasses import dataclass

import numpy as np

from evaluator.datasets.speakers.clustering import Clustering
from evaluator.datasets.speakers.corpus import LISTS, PRETRAIN, TEST, TRAIN, TRAINING_LISTS, VAL, Mask

# A speaker with a larger share of a corpus of at least so many clips is probably several people.
SUSPICIOUS_SHARE, LEAST_CLIPS_TO_SUSPECT = 0.1, 1000

Row = dict[str, str | int | float]


@dataclass(frozen=True)
class Findings:
    tables: dict[str, list[Row]]
    notices: list[str]


def describe(clustering: Clustering, shown: int) -> Findings:
    corpus = clustering.corpus
    sizes = [{"list": name, **_size(clustering, corpus.on(name))} for name in LISTS if corpus.on(name).any()]
    tables = {
        "lists": sizes,
        "test_overlap": _test_overlap(clustering),
        "speakers": _largest(clustering, shown),
    }
    clips = np.bincount(clustering.speakers)
    total = len(corpus.keys)
    notices = [f"Speakers: {len(clips) - 1:,}, of whom {np.sum(clips == 1):,} have one clip."]
    if total >= LEAST_CLIPS_TO_SUSPECT and clips.max() > SUSPICIOUS_SHARE * total:
        notices.append(
            f"Speaker {clips.argmax()} has {clips.max() / total:.0%} of the clips, so may be several people. "
            "Look at their faces, and lower --distance or raise --min-clips."
        )
    return Findings(tables, notices)


def amounts(clustering: Clustering, **parts: Mask) -> Row:
    row: Row = {}
    for name, clips in parts.items():
        row[f"{name}_minutes"] = float(clustering.corpus.seconds[clips].sum() / 60)
        row[f"{name}_clips"] = int(clips.sum())
    return row


def _size(clustering: Clustering, clips: Mask) -> Row:
    hours = float(clustering.corpus.seconds[clips].sum() / 3600)
    return {"clips": int(clips.sum()), "hours": hours, "speakers": len(np.unique(clustering.speakers[clips]))}


def _test_overlap(clustering: Clustering) -> list[Row]:
    corpus = clustering.corpus
    if not (test := corpus.on(TEST)).any():
        return []
    whole = _size(clustering, test)
    rows: list[Row] = []
    for name in reversed(TRAINING_LISTS):
        if corpus.on(name).any():
            is_seen = clustering.with_their_speakers(corpus.on(name))
            for label, clips in ("unseen", test & ~is_seen), ("seen", test & is_seen):
                size = _size(clustering, clips)
                row: Row = {"list": name, "test_speakers": label}
                for key in "speakers", "hours":
                    row |= {key: size[key], f"{key}_percent": 100 * float(size[key]) / float(whole[key])}
                rows.append(row)
    return rows


def _largest(clustering: Clustering, shown: int) -> list[Row]:
    """By what they could give to a test set, which takes nothing from the pre-training list."""
    corpus = clustering.corpus
    usable, pretrain = corpus.on(TRAIN, VAL, TEST), corpus.on(PRETRAIN)
    seconds = np.bincount(clustering.speakers, corpus.seconds * usable)
    rows: list[Row] = []
    for speaker in np.argsort(-seconds, kind="stable")[: min(shown, np.count_nonzero(seconds))]:
        own = clustering.speakers == speaker
        vectors = corpus.vectors[own]
        centre = vectors.mean(axis=0)
        rows.append(
            {
                "speaker": str(speaker),
                **amounts(clustering, usable=own & usable, pretrain=own & pretrain),
                "on_test_list": int(np.sum(own & corpus.on(TEST))),
                "spread": max(0.0, float(1 - (vectors @ centre).min() / np.linalg.norm(centre))),
            }
        )
    return rows
