"""The work folder: every listed clip of LRS2 with its embedding, and the latest clustering."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluator.datasets.speakers.faces import Crop
from evaluator.datasets.speakers.links import Floats
from evaluator.messages import Refusal

EMBEDDINGS_NAME = "embeddings.npz"
PRETRAIN, TRAIN, VAL, TEST = LISTS = ("pretrain", "train", "val", "test")
TRAINING_LISTS = (PRETRAIN, TRAIN, VAL)
MAIN = "main"
NOT_ARRAYS = (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile)

Mask = NDArray[np.bool_]


def key_of(list_name: str, id_: str) -> str:
    """A clip's path without its suffix. An id is not enough: `pretrain` and `main` use the same ones."""
    return f"{PRETRAIN if list_name == PRETRAIN else MAIN}/{id_}"


def id_of(key: str) -> str:
    return key.partition("/")[2]


def video_of(root: Path, key: str) -> Path:
    return root / f"{key}.mp4"


@dataclass(frozen=True)
class Corpus:
    root: Path
    crop: Crop
    keys: list[str]
    lists: NDArray[np.str_]
    seconds: NDArray[np.float64]
    # Of unit length.
    vectors: Floats

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.keys)}

    def on(self, *lists: str) -> Mask:
        return np.isin(self.lists, lists)

    def save(self, work: Path) -> None:
        np.savez(
            work / EMBEDDINGS_NAME,
            root=str(self.root),
            crop=astuple(self.crop),
            ids=self.keys,
            lists=self.lists,
            seconds=self.seconds,
            embeddings=self.vectors,
        )

    @classmethod
    def load(cls, work: Path) -> "Corpus":
        with reading(work / EMBEDDINGS_NAME, "embed") as saved:
            root, crop, keys = Path(str(saved["root"])), Crop(*saved["crop"]), saved["ids"].tolist()
            return cls(root, crop, keys, saved["lists"], saved["seconds"], saved["embeddings"])


@contextmanager
def reading(path: Path, command: str) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with np.load(path) as saved:
            yield saved
    except NOT_ARRAYS:
        template = "%(path)s is missing or damaged. Run `avboard dataset speakers %(command)s` to make it."
        raise Refusal("no_work", template, path=str(path), command=command) from None
