"""Refuses a test set that shares a speaker with a training list."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evaluator.datasets.faults import Faults
from evaluator.datasets.speakers.clustering import Clustering
from evaluator.datasets.speakers.corpus import MAIN, PRETRAIN, Corpus, Mask
from evaluator.messages import Refusal, quote_first
from evaluator.readers.archives import cannot_read
from evaluator.readers.manifest import read_test_set
from evaluator.readers.text import decode

# Also within a path or a table's row, which is how training code lists clips.
CLIP = re.compile(rf"(?:\b({MAIN}|{PRETRAIN})/)?([\w-]+/\d+)(?![\w-]*/)", re.IGNORECASE)


def check(work: Path, test_set: Path, lists: Sequence[Path], margin: float | None = None) -> dict[str, int]:
    """Gives the counts of what was compared."""
    clustering = Clustering.load(work)
    faults = Faults()
    test = np.zeros(len(clustering.speakers), bool)
    with faults.gathered():
        test = _clips_named(clustering.corpus, read_test_set(test_set).ids, str(test_set), [MAIN])
    training = {}
    for path in lists:
        with faults.gathered():
            training[str(path)] = _read_list(clustering.corpus, path)
    shared = _shared_speakers(clustering, test, training, margin)
    _refuse_if_any([*map(str, faults), *shared])
    return {
        "test_clips": int(test.sum()),
        "test_speakers": len(np.unique(clustering.speakers[test])),
        "training_clips": int(np.any(list(training.values()), axis=0).sum()),
    }


def require_zero_shot(
    clustering: Clustering, test: Mask, training: dict[str, Mask], margin: float | None
) -> None:
    _refuse_if_any(_shared_speakers(clustering, test, training, margin))


def _refuse_if_any(lines: list[str]) -> None:
    if lines:
        raise Refusal("not_zero_shot", "The set cannot be called zero-shot:\n%(why)s", why="\n".join(lines))


def _shared_speakers(
    clustering: Clustering, test: Mask, training: dict[str, Mask], margin: float | None
) -> list[str]:
    own = clustering.with_their_speakers(test)
    kinds = {
        "who is in the test set": own,
        f"who lies within {clustering.margin(margin):g} of a test speaker": clustering.look_alikes(
            own, margin
        ),
    }
    lines = []
    for name, listed in training.items():
        for kind, clips in kinds.items():
            keys_of: dict[int, list[str]] = {}
            for row in np.flatnonzero(listed & clips):
                keys_of.setdefault(clustering.speakers[row], []).append(clustering.corpus.keys[row])
            lines += [
                f"{name} has clips of speaker {speaker}, {kind} ({len(keys):,}): {quote_first(keys)}"
                for speaker, keys in sorted(keys_of.items())
            ]
    return lines


def _read_list(corpus: Corpus, path: Path) -> Mask:
    try:
        text = decode(path.read_bytes(), str(path)).text
    except OSError as error:
        raise cannot_read(error, path) from None
    if not (lines := [line for line in text.split("\n") if line.strip()]):
        raise Refusal(
            "empty_list", "%(path)s lists no clips. Give the list that training uses.", path=str(path)
        )
    folder = {PRETRAIN: PRETRAIN, "train": MAIN, "val": MAIN}.get(path.stem.lower())
    return _clips_named(corpus, lines, str(path), [folder] if folder else [MAIN, PRETRAIN])


def _clips_named(corpus: Corpus, lines: Sequence[str], name: str, likely: Sequence[str]) -> Mask:
    """An id with no folder is taken for the clip in each folder that it may mean."""
    named = [CLIP.findall(line.replace("\\", "/")) for line in lines]
    bare = {id_ for clips in named for folder, id_ in clips if not folder}
    held = Counter(folder for id_ in bare for folder in likely if f"{folder}/{id_}" in corpus.row_of)
    folders = [folder for folder in likely if held[folder] == len(bare)] or [MAIN, PRETRAIN]
    listed = np.zeros(len(corpus.keys), bool)
    unknown = []
    for line, clips in zip(lines, named, strict=True):
        keys = [
            f"{each.lower()}/{id_}" for folder, id_ in clips for each in ([folder] if folder else folders)
        ]
        if rows := [corpus.row_of[key] for key in keys if key in corpus.row_of]:
            listed[rows] = True
        else:
            unknown.append(line.strip())
    if unknown:
        template = (
            "%(path)s names clips that were not embedded, whose speakers are unknown (%(count)s): %(ids)s. "
            "Give one LRS2 id a line, such as 6330311066473698535/00011, and embed every list."
        )
        raise Refusal("unknown_clips", template, path=name, count=len(unknown), ids=quote_first(unknown))
    return listed
