"""Divides chosen speakers' clips into test and adaptation sets, and takes them off the training lists."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evaluator.datasets.faults import Faults
from evaluator.datasets.speakers.clustering import Clustering
from evaluator.datasets.speakers.corpus import PRETRAIN, TRAINING_LISTS, Corpus, Mask
from evaluator.datasets.speakers.overlap import Findings, Row, amounts
from evaluator.messages import Refusal, quote, quote_first


@dataclass(frozen=True)
class Choice:
    """The clips of each chosen speaker, and where they go."""

    speakers: dict[str, Mask]
    look_alikes: dict[str, Mask]
    test: Mask
    adaptation: Mask
    training: dict[str, Mask]


def choose(
    clustering: Clustering,
    names: Sequence[str],
    minutes: float,
    seed: int,
    margin: float | None,
    faults: Faults,
) -> Choice:
    corpus = clustering.corpus
    if not names:
        faults.add("no_speakers", "Give the speakers' numbers, such as --speakers 42,145.")
    speakers: dict[str, Mask] = {}
    look_alikes: dict[str, Mask] = {}
    chosen, adaptation, removed = np.zeros((3, len(corpus.keys)), bool)
    for name in (name.replace("#", "") for name in names):
        with faults.gathered():
            if ((own := clustering.clips_of(name)) & chosen).any():
                raise Refusal("repeated_speaker", "The speaker %(name)s is chosen twice.", name=quote(name))
            adaptation |= _adaptation(corpus, own & ~corpus.on(PRETRAIN), name, minutes, seed)
            speakers[name], look_alikes[name] = own, clustering.look_alikes(own, margin)
            chosen |= own
            removed |= own | look_alikes[name]
    training = {name: corpus.on(name) & ~removed for name in TRAINING_LISTS if corpus.on(name).any()}
    return Choice(speakers, look_alikes, chosen & ~adaptation & ~corpus.on(PRETRAIN), adaptation, training)


def describe_choice(clustering: Clustering, choice: Choice) -> Findings:
    corpus = clustering.corpus
    chosen = np.any(list(choice.speakers.values()), axis=0)

    def speaker_row(name: str, own: Mask, alike: Mask) -> Row:
        return {"speaker": name} | amounts(
            clustering,
            test=own & choice.test,
            adaptation=own & choice.adaptation,
            pretrain=own & corpus.on(PRETRAIN),
            alike=alike & ~chosen & corpus.on(*TRAINING_LISTS),
        )

    speakers = [speaker_row(name, own, choice.look_alikes[name]) for name, own in choice.speakers.items()]
    speakers.append(speaker_row("total", chosen, np.any(list(choice.look_alikes.values()), axis=0)))
    lists = [
        {"list": name} | amounts(clustering, kept=kept, removed=corpus.on(name) & ~kept)
        for name, kept in choice.training.items()
    ]
    notices = [
        f"Speaker {name} may also be {quote_first(map(str, np.unique(clustering.speakers[alike])))}, "
        "whom training leaves out too. Look at their faces, and join one person's numbers with +."
        for name, alike in choice.look_alikes.items()
        if alike.any()
    ]
    notices += [
        f"The {name} list was not embedded, so it may hold these speakers. Do not train on it."
        for name in TRAINING_LISTS
        if name not in choice.training
    ]
    return Findings({"speakers": speakers, "training_lists": lists}, notices)


def _adaptation(corpus: Corpus, usable: Mask, name: str, minutes: float, seed: int) -> Mask:
    """Clips in a seeded order until they last the minutes. A clip's place depends on no other clip."""
    order = sorted(
        np.flatnonzero(usable), key=lambda row: hashlib.sha256(f"{seed} {corpus.keys[row]}".encode()).digest()
    )
    seconds = corpus.seconds[order]
    # Rounded, since lengths that add up to the minutes exactly may fall a hair short as floats.
    is_taken = (np.cumsum(seconds) - seconds).round(6) < 60 * minutes
    if is_taken.all():
        template = (
            "Speaker %(name)s has %(has)s minutes outside the pre-training list, so none is left to test on. "
            "Choose another, or lower --adaptation-minutes."
        )
        raise Refusal("too_little_speech", template, name=name, has=f"{seconds.sum() / 60:.2f}")
    clips = np.zeros_like(usable)
    clips[order] = is_taken
    return clips
