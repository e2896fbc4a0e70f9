"""Finds the files that lists and indexes name."""

from collections.abc import Sequence
from pathlib import Path

from evaluator.datasets.inspecting import is_file
from evaluator.messages import Refusal
from evaluator.readers.archives import LITTER, cannot_read, inner_path
from evaluator.readers.video import ARRAY_SUFFIXES

MOUTH_SUFFIXES = (".mp4", *ARRAY_SUFFIXES, ".avi", ".mkv")


def children(folder: Path) -> dict[str, Path]:
    """By their names in lower case, in order, less what systems leave behind."""
    try:
        paths = [path for path in sorted(folder.iterdir()) if not LITTER.search(path.name)]
    except OSError as error:
        raise cannot_read(error, folder) from None
    return {inner_path(path.name, str(folder)).lower(): path for path in paths}


def child(folder: Path, name: str) -> Path:
    """In any letter case."""
    found = children(folder)
    if name.lower() not in found:
        raise Refusal(
            "wrong_layout",
            '%(folder)s has nothing named "%(name)s". Check the path.',
            folder=str(folder),
            name=name,
        )
    return found[name.lower()]


def mouth_file(folders: Sequence[Path], id_: str) -> Path:
    return _first_file([folder / f"{id_}{suffix}" for suffix in MOUTH_SUFFIXES for folder in folders])


def listed_file(written: str, index_folder: Path, root: Path | None) -> Path:
    """With a root, a path from another machine is found by its longest tail, which must include a folder."""
    path = Path(written.replace("\\", "/").replace("\0", "\ufffd"))
    if root is None:
        # A Kaldi recipe runs two folders above data/test.
        return _first_file([index_folder / path, index_folder.absolute().parent.parent / path, path])
    parts = path.parts[path.is_absolute() :]
    return _first_file([root.joinpath(*parts[start:]) for start in range(max(len(parts) - 1, 1))])


def _first_file(candidates: Sequence[Path]) -> Path:
    """If there is none, the likeliest, which is then reported as missing."""
    return next(filter(is_file, candidates), candidates[0])
