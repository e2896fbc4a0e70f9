"""Gives every clip a speaker."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, load_npz, save_npz

from evaluator.datasets.speakers.corpus import NOT_ARRAYS, Corpus, Mask, reading
from evaluator.datasets.speakers.links import Floats, Rows, dbscan, find_links, least_distances
from evaluator.datasets.tracking import UNSHOWN
from evaluator.datasets.writing import whole_file
from evaluator.messages import Refusal, quote_first
from evaluator.progress import Progress

CLUSTERING_NAME = "clustering.npz"
CLIPS_NAME = "clips.tsv"
# As multiples of the distance: how far the kept links reach, and how far a look-alike may lie.
REACH = 1.25
MARGIN = 1.5
SAMPLED_CLIPS = 1000
MOST_PAIRS = 1_000_000_000


@dataclass(frozen=True)
class Clustering:
    corpus: Corpus
    # From 1, by falling length. A clip that DBSCAN calls noise is a speaker of its own.
    speakers: Rows
    distance: float
    min_clips: int

    def clips_of(self, name: str) -> Mask:
        """Of a speaker such as `42`, or of several joined, as in `42+57`."""
        parts = [part.removeprefix("#") for part in name.split("+")]
        count = int(self.speakers.max())
        if unknown := [part for part in parts if not (part.isdecimal() and 1 <= int(part) <= count)]:
            template = (
                "There is no speaker %(names)s. Give numbers from 1 to %(count)s, as `cluster` printed."
            )
            raise Refusal("unknown_speaker", template, names=quote_first(unknown), count=count)
        return np.isin(self.speakers, list(map(int, parts)))

    def with_their_speakers(self, clips: Mask) -> Mask:
        return np.isin(self.speakers, self.speakers[clips])

    def look_alikes(self, own: Mask, margin: float | None) -> Mask:
        """The clips of every other speaker who has one within the margin: it may be the same person."""
        vectors = self.corpus.vectors
        is_near = least_distances(vectors, vectors[own]) <= self.margin(margin)
        return self.with_their_speakers(is_near) & ~own

    def margin(self, given: float | None) -> float:
        return round(MARGIN * self.distance, 6) if given is None else given

    def save(self, work: Path) -> None:
        corpus = self.corpus
        with whole_file(work / CLIPS_NAME) as partial, partial.open("wb") as file:
            file.write(b"clip\tlist\tspeaker\tseconds\n")
            rows = zip(corpus.keys, corpus.lists, self.speakers, corpus.seconds, strict=True)
            file.writelines("{}\t{}\t{}\t{:.2f}\n".format(*row).encode() for row in rows)
        with whole_file(work / CLUSTERING_NAME) as file:
            np.savez(file, speakers=self.speakers, distance=self.distance, min_clips=self.min_clips)

    @classmethod
    def load(cls, work: Path) -> "Clustering":
        corpus = Corpus.load(work)
        with reading(work / CLUSTERING_NAME, "cluster") as saved:
            return cls(corpus, saved["speakers"], float(saved["distance"]), int(saved["min_clips"]))


def cluster(
    work: Path, distance: float, min_clips: int, jobs: int = 1, progress: Progress = UNSHOWN
) -> Clustering:
    corpus = Corpus.load(work)
    if (links := _kept_links(work, distance, min_clips)) is None:
        reach = round(REACH * distance, 6)
        _require_spread(corpus.vectors, reach)
        links = find_links(corpus.vectors, reach, min_clips, jobs, progress)
        with whole_file(work / f"links-{min_clips}-{reach}.npz") as file:
            save_npz(file, links)
    speakers = _numbered(dbscan(links, distance, min_clips), corpus)
    (clustering := Clustering(corpus, speakers, distance, min_clips)).save(work)
    return clustering


def _kept_links(work: Path, distance: float, min_clips: int) -> csr_array | None:
    for path in sorted(work.glob(f"links-{min_clips}-*.npz")):
        with suppress(*NOT_ARRAYS):
            if float(path.stem.split("-", 2)[2]) >= distance:
                return load_npz(path)
    return None


def _require_spread(vectors: Floats, reach: float) -> None:
    """Linking such embeddings would take hours, only to find one speaker."""
    sample = vectors[:: len(vectors) // SAMPLED_CLIPS + 1]
    share = float(np.mean(sample @ sample.T >= 1 - reach))
    if share * len(vectors) ** 2 / 2 > MOST_PAIRS:
        template = (
            "About %(percent)s%% of all pairs of clips lie within %(reach)s of each other, so speakers "
            "cannot be told apart. Lower --distance, or check the model and its crop."
        )
        raise Refusal("crowded_embeddings", template, percent=round(100 * share), reach=str(reach))


def _numbered(labels: Rows, corpus: Corpus) -> Rows:
    labels = np.where(labels < 0, len(labels) + np.arange(len(labels)), labels)
    _, first_rows, compact = np.unique(labels, return_index=True, return_inverse=True)
    order = np.lexsort((first_rows, -np.bincount(compact, corpus.seconds)))
    return np.asarray(np.argsort(order)[compact] + 1)
