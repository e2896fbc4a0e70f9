"""An archive is unpacked whole, or refused."""

import pytest

from evaluator.limits import Limits
from evaluator.messages import Refusal
from evaluator.readers.unpacking import unpack_into
from tests.support.formats import tarred, zipped

FILES = {"model.py": b"code", "weights.pt": b"weights"}
PLAIN, PACKED, ZIP = tarred(FILES, "w"), tarred(FILES), zipped(FILES)
COMMENT_LENGTH = ZIP.index(b"PK\1\2") + 32
SECOND_HEADER = PLAIN.index(b"weights.pt")
DAMAGED = {
    "cut between files": PLAIN[:SECOND_HEADER],
    "damaged header": PLAIN.replace(b"weights.pt", b"weighty.pt"),
    "bytes lost": PLAIN[:SECOND_HEADER] + PLAIN[SECOND_HEADER + 20 :],
    "zip directory": ZIP[:COMMENT_LENGTH] + b"\xff" + ZIP[COMMENT_LENGTH + 1 :],
    "two joined": PLAIN + PLAIN,
    "wrong checksum": PACKED[:-8] + bytes([PACKED[-8] ^ 1]) + PACKED[-7:],
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_archive_loses_no_file_quietly(tmp_path, damage):
    (tmp_path / "bundle").write_bytes(DAMAGED[damage])
    with pytest.raises(Refusal, match="damaged or incomplete"):
        unpack_into(tmp_path / "bundle", "bundle", tmp_path / "unpacked", Limits())
