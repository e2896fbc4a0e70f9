"""An archive is unpacked whole, or refused."""

import pytest

from evaluator.limits import Limits
from evaluator.messages import Refusal
from evaluator.readers.unpacking import unpack_into
from tests.support.formats import tarred

FILES = {"model.py": b"code", "weights.pt": b"weights"}
PLAIN, PACKED = tarred(FILES, "w"), tarred(FILES)
SECOND_HEADER = PLAIN.index(b"weights.pt")
DAMAGED = {
    "cut between files": PLAIN[:SECOND_HEADER],
    "damaged header": PLAIN.replace(b"weights.pt", b"weighty.pt"),
    "two joined": PLAIN + PLAIN,
    "wrong checksum": PACKED[:-8] + bytes([PACKED[-8] ^ 1]) + PACKED[-7:],
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_tar_loses_no_file_quietly(tmp_path, damage):
    (tmp_path / "bundle").write_bytes(DAMAGED[damage])
    with pytest.raises(Refusal, match="damaged or incomplete"):
        unpack_into(tmp_path / "bundle", "bundle", tmp_path / "unpacked", Limits())
