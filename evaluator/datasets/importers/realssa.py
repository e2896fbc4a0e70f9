"""RealSSA in either of its layouts."""

import re
from collections.abc import Mapping
from pathlib import Path

from evaluator.datasets.importers.draft import Draft
from evaluator.datasets.importers.finding import children
from evaluator.datasets.importers.indexes import MIXTURES, read_indexes
from evaluator.datasets.importers.scenes import Scenes
from evaluator.datasets.importers.shards import ShardReader
from evaluator.limits import Limits
from evaluator.messages import Refusal

_SHARD = re.compile(r"\.(tar(\.(gz|bz2|xz))?|tgz)$")


def read_realssa(
    draft: Draft,
    source: Path,
    members: Mapping[str, str],
    scenes: Scenes,
    root: Path | None = None,
    metadata: Path | None = None,
) -> None:
    files = {source.name.lower(): source} if source.is_file() else children(source)
    shards = [path for name, path in files.items() if _SHARD.search(name)]
    if MIXTURES in files and not members:
        read_indexes(draft, files[MIXTURES].parent, scenes, root, metadata)
    elif not shards:
        template = "%(path)s has no .tar shards" + ("." if members else f" and no {MIXTURES}.")
        raise Refusal("wrong_layout", template + " Name the folder that holds them.", path=str(source))
    elif root or metadata:
        template = "--root and --metadata are for JSON indexes. For shards, give --member metadata=ENDING."
        raise Refusal("wrong_option", template)
    else:
        ShardReader(draft, members, scenes, Limits.from_environment()).read(shards)
    scenes.review(draft)
