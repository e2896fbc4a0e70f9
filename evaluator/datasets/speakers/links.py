"""DBSCAN in bounded memory.

scikit-learn holds every pair of neighbours, which grows with the square of a speaker's clips. But DBSCAN's
clusters depend on only a few links for each clip: those to its nearest neighbours, which say whether it is a
core point, and a minimum spanning forest of the mutual reachability distances, which joins the core points.
The same links serve every distance up to the reach for which they were found.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.cluster import DBSCAN

from evaluator.datasets.tracking import UNSHOWN, tracked
from evaluator.extraction.pool import map_rows
from evaluator.progress import Progress

Result = TypeVar("Result")
Floats = NDArray[np.float32]
Rows = NDArray[np.intp]
Links = tuple[Rows, Rows, Floats]

BLOCK = 512
TILE = 4096
LINKS_AT_ONCE = 1_000_000
# A sparse graph takes the distance 0, which copies of a clip have, for no link.
LEAST_DISTANCE = np.float32(1e-9)


def find_links(
    vectors: Floats, reach: float, min_clips: int, jobs: int = 1, progress: Progress = UNSHOWN
) -> csr_array:
    """A symmetric graph over unit vectors, for `dbscan` with this `min_clips`."""
    size = len(vectors)

    def each_block(work: Callable[[slice], Result], label: str) -> Iterable[Result]:
        starts = range(0, size, BLOCK)
        results = map_rows(lambda n: work(slice(starts[n], starts[n] + BLOCK)), range(len(starts)), jobs)
        return tracked(progress, results, len(starts), label)

    nearest = csr_array((size, size), dtype=np.float32)
    core_distances = np.zeros(size, np.float32)
    # With fewer, one neighbour makes a core point, and the forest holds the link to the nearest.
    if min_clips > 2:
        found = each_block(lambda block: _nearest(vectors, block, min_clips), "Finding neighbours")
        rows, columns, distances = _joined(found)
        nearest = csr_array((distances, (rows, columns)), shape=(size, size))
        core_distances = distances.reshape(size, -1).max(axis=1)

    def forest_from(block: slice) -> Links:
        return _forest(_within_reach(vectors, block, reach, core_distances), size)

    rows, columns, distances = _forest(each_block(forest_from, "Linking clips"), size)
    forest = csr_array((distances, (rows, columns)), shape=(size, size))
    # A mutual reachability distance is never below the true one, so where both are known, the true one stays.
    nearest = nearest.maximum(nearest.T)
    forest = forest.maximum(forest.T)
    return nearest + (forest - forest.multiply(nearest > 0))


def dbscan(links: csr_array, distance: float, min_clips: int) -> Rows:
    """A cluster's number for each clip, or -1 for noise."""
    return np.asarray(DBSCAN(distance, min_samples=min_clips, metric="precomputed").fit_predict(links))


def least_distances(vectors: Floats, others: Floats) -> Floats:
    """From each vector to the nearest of the others."""
    nearest = np.full(len(vectors), -np.inf, np.float32)
    for start in range(0, len(vectors), TILE):
        part = nearest[start : start + TILE]
        for other in range(0, len(others), BLOCK):
            similarities = vectors[start : start + TILE] @ others[other : other + BLOCK].T
            np.maximum(part, similarities.max(axis=1), out=part)
    return _as_distances(nearest)


def _as_distances(similarities: Floats) -> Floats:
    return np.maximum(1 - similarities, LEAST_DISTANCE)


def _nearest(vectors: Floats, block: slice, count: int) -> Links:
    """Each clip counts among its own neighbours, as in DBSCAN."""
    own = vectors[block]
    similarities, columns = np.empty((len(own), 0), np.float32), np.empty((len(own), 0), np.intp)
    for start in range(0, len(vectors), TILE):
        tile = own @ vectors[start : start + TILE].T
        similarities = np.hstack([similarities, tile])
        columns = np.hstack([columns, np.broadcast_to(start + np.arange(tile.shape[1]), tile.shape)])
        kept = min(count, similarities.shape[1])
        best = similarities.argpartition(-kept, axis=1)[:, -kept:]
        similarities, columns = (
            np.take_along_axis(similarities, best, 1),
            np.take_along_axis(columns, best, 1),
        )
    rows = np.repeat(block.start + np.arange(len(own)), columns.shape[1])
    return rows, columns.ravel(), _as_distances(similarities.ravel())


def _within_reach(vectors: Floats, block: slice, reach: float, core_distances: Floats) -> Iterator[Links]:
    for start in range(block.start, len(vectors), TILE):
        similarities = vectors[block] @ vectors[start : start + TILE].T
        places = np.flatnonzero(similarities >= 1 - reach)
        rows, columns = np.divmod(places, similarities.shape[1])
        rows, columns = rows + block.start, columns + start
        to_be_core = np.maximum(core_distances[rows], core_distances[columns])
        distances = np.maximum(_as_distances(similarities.ravel()[places]), to_be_core)
        once = rows < columns
        yield rows[once], columns[once], distances[once]


def _forest(batches: Iterable[Links], size: int) -> Links:
    def spanning(pending: list[Links]) -> Links:
        rows, columns, distances = _joined(pending)
        tree = minimum_spanning_tree(coo_array((distances, (rows, columns)), shape=(size, size))).tocoo()
        return tree.row, tree.col, tree.data.astype(np.float32)

    pending: list[Links] = []
    count = 0
    for batch in batches:
        pending.append(batch)
        if (count := count + len(batch[0])) > LINKS_AT_ONCE:
            pending, count = [spanning(pending)], 0
    return spanning(pending)


def _joined(batches: Iterable[Links]) -> Links:
    rows, columns, distances = map(np.concatenate, zip(*batches, strict=True))
    # SciPy's graph routines take only 32-bit indices.
    return rows.astype(np.int32), columns.astype(np.int32), distances
