"""What a run leaves: a tar with a WAV or JSON file for each utterance, named by the hash of its id."""

import hashlib
import json
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluator.declarations import Declarations
from evaluator.limits import Limits
from evaluator.protocols import AnyProtocol
from evaluator.protocols.base import Checked
from evaluator.readers.audio_uploads import open_audio, require_room
from evaluator.testset import TestSet

if TYPE_CHECKING:
    from evaluator.checkpoints.model import Output

UNLIMITED = 2**40


class OutputWriter:
    def __init__(self, path: Path, limits: Limits) -> None:
        self._path, self._limits, self._text_bytes = path, limits, 0
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._archive = tarfile.TarFile(path, "w", format=tarfile.USTAR_FORMAT)

    def add(self, id_: str, output: "Output") -> None:
        import soundfile

        from evaluator.checkpoints.inputs import RATE

        content = BytesIO()
        if isinstance(output, dict):
            self._text_bytes += content.write(json.dumps(output, ensure_ascii=False).encode())
            self._limits.check_transcript_size(self._text_bytes)
        else:
            soundfile.write(content, output, RATE, "FLOAT", format="WAV")
        entry = tarfile.TarInfo(_name_of(id_))
        entry.size = len(content.getvalue())
        require_room(self._path, entry.size)
        content.seek(0)
        self._archive.addfile(entry, content)

    def close(self) -> None:
        self._archive.close()


@contextmanager
def open_outputs(
    path: Path, protocol: AnyProtocol, test_set: TestSet, declarations: Declarations
) -> Iterator[Checked[Any]]:
    # The test set bounds this file, and no entrant chose its size.
    limits = replace(Limits(), archive_files=UNLIMITED, audio_mb=UNLIMITED, unpacked_mb=UNLIMITED)
    with open_audio(path, path.name, limits, path.parent) as stored:
        by_name = {member.path: member for member in stored.members}
        yield protocol.collect([by_name[_name_of(id_)] for id_ in test_set.ids], declarations)


def _name_of(id_: str) -> str:
    return hashlib.sha256(id_.encode()).hexdigest()
