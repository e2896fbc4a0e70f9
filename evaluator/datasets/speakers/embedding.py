"""Makes the work folder, from a face model or from ready embeddings."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluator.datasets.faults import Faults
from evaluator.datasets.importers.draft import Draft
from evaluator.datasets.importers.finding import child
from evaluator.datasets.importers.lrs2 import clips_root, listed_clips
from evaluator.datasets.inspecting import digest_of, is_file
from evaluator.datasets.speakers.corpus import LISTS, MAIN, NOT_ARRAYS, PRETRAIN, Corpus, key_of, video_of
from evaluator.datasets.speakers.faces import Crop, FaceModel, read_faces, read_seconds
from evaluator.datasets.speakers.links import Floats, Rows
from evaluator.datasets.speakers.sheets import draw, evenly
from evaluator.datasets.tracking import UNSHOWN, tracked
from evaluator.datasets.writing import new_folder, write_whole
from evaluator.extraction.pool import map_rows
from evaluator.messages import Message, Refusal, quote, quote_first
from evaluator.progress import Progress

JOURNAL_NAME = "journal.sqlite"
CROPS_NAME = "crops.png"

# A clip's embedding and its length in seconds.
Measured = tuple[Floats, float]


@dataclass(frozen=True)
class Source:
    """`settings` tells whether an interrupted run's results can be kept."""

    settings: str
    crop: Crop
    measure: Callable[[str, Path], Measured]


def from_model(path: Path, crop: Crop, frames: int, raw_pixels: bool | None = None) -> Source:
    model = FaceModel(path, raw_pixels)

    def measure(key: str, video: Path) -> Measured:
        faces, seconds = read_faces(video, crop, frames, model.side)
        return model.embed(faces), seconds

    return Source(f"model {digest_of(path)}, {crop}, {frames} frames, raw {model.raw_pixels}", crop, measure)


def from_file(path: Path, crop: Crop) -> Source:
    try:
        with np.load(path) as saved:
            ids, vectors = saved["ids"].astype(str).tolist(), np.asarray(saved["embeddings"], np.float32)
        if vectors.ndim != 2 or len(ids) != len(vectors):
            raise ValueError
        keys = [id_.strip().replace("\\", "/").removesuffix(".mp4") for id_ in ids]
    except (*NOT_ARRAYS, AttributeError):
        template = (
            "%(path)s is not a file of embeddings. Save it with numpy.savez(path, ids=…, embeddings=…): "
            'strings such as "main/6330311066473698535/00011", and a row of numbers for each.'
        )
        raise Refusal("bad_embeddings", template, path=str(path)) from None
    row_of = {"/".join(key.split("/")[-3:]): row for row, key in enumerate(keys)}
    if bare := [key for key in row_of if not key.startswith((f"{MAIN}/", f"{PRETRAIN}/"))]:
        template = "%(path)s has ids that lack their folder: %(ids)s. Start each with main/ or pretrain/."
        raise Refusal("bare_ids", template, path=str(path), ids=quote_first(bare))
    if len(row_of) < len(keys):
        raise Refusal(
            "repeated_ids", "%(path)s repeats ids. Average each clip's frames first.", path=str(path)
        )

    def measure(key: str, video: Path) -> Measured:
        if key not in row_of:
            raise Refusal(
                "no_embedding", "%(path)s has no embedding for %(id)s.", path=str(path), id=quote(key)
            )
        return vectors[row_of[key]], read_seconds(video)

    return Source(f"embeddings {digest_of(path)}", crop, measure)


def embed(
    lrs2: Path,
    work: Path,
    source: Source,
    lists: Sequence[str] = LISTS,
    jobs: int = 1,
    progress: Progress = UNSHOWN,
) -> Corpus:
    faults = Faults()
    root = clips_root(lrs2)
    list_of = _read_lists(Draft(work, progress, faults=faults), lrs2, lists)
    keys = list(list_of)
    # What is quick to find is told before hours of work, together with the other faults of the files.
    if faults or not all(is_file(video_of(root, key)) for key in keys):
        for key in tracked(progress, keys, len(keys), "Checking clips"):
            with faults.gathered():
                read_seconds(video_of(root, key))
        faults.refuse_if_any()

    with new_folder(work, resumed_by="dataset speakers embed") as folder:
        with closing(_open_journal(folder, f"{root.resolve()}, {source.settings}")) as journal:
            sample: Rows = evenly(np.arange(len(keys)))
            videos = [(video_of(root, keys[row]), "") for row in sample]
            sheet = {"Each face should fill its square, from brow to chin": videos}
            # Its faults are found again, with all the others.
            write_whole(folder / CROPS_NAME, draw(sheet, source.crop, Faults()))
            _fill(journal, root, keys, source, jobs, progress)
            vectors, seconds = _read_journal(journal, keys)
        corpus = Corpus(root.resolve(), source.crop, keys, np.array(list(list_of.values())), seconds, vectors)
        corpus.save(folder)
    (work / JOURNAL_NAME).unlink()
    return corpus


def _read_lists(draft: Draft, lrs2: Path, names: Sequence[str]) -> dict[str, str]:
    """The list that each clip is on."""
    if not names or not set(names).issubset(LISTS):
        raise Refusal("unknown_list", "Give --lists some of %(lists)s.", lists=",".join(LISTS))
    list_of: dict[str, str] = {}
    for name in filter(names.__contains__, LISTS):
        with draft.faults.gathered():
            for id_, entry in listed_clips(draft, child(lrs2, f"{name}.txt")):
                if (first := list_of.setdefault(key_of(name, id_), name)) != name:
                    draft.fault(entry.place, f"{quote(id_)} is on the {first} list too. Keep it on one.")
    return list_of


def _open_journal(folder: Path, settings: str) -> sqlite3.Connection:
    journal = sqlite3.connect(folder / JOURNAL_NAME, isolation_level=None)
    journal.executescript(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE IF NOT EXISTS clips (key TEXT PRIMARY KEY, vector BLOB, seconds REAL);"
        "CREATE TABLE IF NOT EXISTS run (settings TEXT);"
    )
    if not journal.execute("SELECT 1 FROM clips LIMIT 1").fetchone():
        journal.execute("DELETE FROM run")
        journal.execute("INSERT INTO run VALUES (?)", (settings,))
    elif (earlier := journal.execute("SELECT settings FROM run").fetchone()[0]) != settings:
        journal.close()
        template = (
            "%(path)s holds a run with other settings (%(settings)s). Give the same ones to go on, or "
            "remove it to start again."
        )
        raise Refusal("other_settings", template, path=str(folder), settings=earlier)
    return journal


def _fill(
    journal: sqlite3.Connection, root: Path, keys: list[str], source: Source, jobs: int, progress: Progress
) -> None:
    done = {key for (key,) in journal.execute("SELECT key FROM clips")}
    due = [key for key in keys if key not in done]

    def attempt(row: int) -> Measured | Message:
        try:
            vector, seconds = source.measure(due[row], video_of(root, due[row]))
            if not 0 < (length := np.linalg.norm(vector)) < np.inf:
                raise Refusal(
                    "bad_embedding", "The embedding of %(id)s is zero or not finite.", id=quote(due[row])
                )
        except Refusal as refusal:
            return refusal.message
        return vector / length, seconds

    faults = Faults()
    results = tracked(progress, map_rows(attempt, range(len(due)), jobs), len(due), "Embedding clips")
    for key, result in zip(due, results, strict=True):
        if isinstance(result, Message):
            faults.append(result)
        else:
            journal.execute("INSERT INTO clips VALUES (?, ?, ?)", (key, result[0].tobytes(), result[1]))
    faults.refuse_if_any()


def _read_journal(journal: sqlite3.Connection, keys: list[str]) -> tuple[Floats, NDArray[np.float64]]:
    vectors, seconds = bytearray(), np.empty(len(keys))
    for row, key in enumerate(keys):
        vector, seconds[row] = journal.execute(
            "SELECT vector, seconds FROM clips WHERE key = ?", (key,)
        ).fetchone()
        vectors += vector
    return np.frombuffer(vectors, np.float32).reshape(len(keys), -1), seconds
