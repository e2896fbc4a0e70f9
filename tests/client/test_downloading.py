import io
import tarfile
import tracemalloc

import pytest

from avboard_client.downloading import download_into
from avboard_client.errors import Failure, Unreachable

FILES = {"audio/甲/1.wav": b"a" * 2000, "sample_submission.json": b"{}", "manifest.jsonl": b"m" * 600}


def member(name, content=b"", **fields):
    entry = tarfile.TarInfo(name)
    for key, value in (fields | {"size": len(content)}).items():
        setattr(entry, key, value)
    return entry.tobuf() + content + bytes(-len(content) % 512)


def arriving(data, error=None):
    stream = io.BytesIO(data)
    yield from iter(lambda: stream.read(700), b"")
    if error:
        raise error


WHOLE = b"".join(member(name, content) for name, content in FILES.items())


def test_files_land_in_an_empty_folder_and_a_second_download_is_refused(tmp_path):
    downloaded = download_into(tmp_path, arriving(WHOLE))
    assert downloaded == (str(tmp_path), 3, 2602, str(tmp_path / "sample_submission.json"))
    with pytest.raises(Failure, match="not an empty folder"):
        download_into(tmp_path, arriving(member("manifest.jsonl")))
    assert {name: (tmp_path / name).read_bytes() for name in FILES} == FILES
    assert len(list(tmp_path.iterdir())) == 3


def test_a_download_that_is_cut_anywhere_leaves_nothing(tmp_path):
    for length in range(0, len(WHOLE) - 424, 128):
        with pytest.raises(Failure, match="cut short"):
            download_into(tmp_path / "inputs", arriving(WHOLE[:length]))
        assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (Unreachable("unreachable", ""), Failure)]
)
def test_an_interruption_leaves_the_folder_as_it_was(tmp_path, error, raised):
    with pytest.raises(raised):
        download_into(tmp_path, arriving(WHOLE[:-1024], error))
    assert list(tmp_path.iterdir()) == []


def test_nothing_looks_whole_while_it_arrives(tmp_path):
    def watched():
        for block in arriving(WHOLE):
            assert [path.name for path in tmp_path.iterdir()] == ["incomplete-download"]
            yield block

    download_into(tmp_path, watched())


def test_only_plain_files_inside_the_folder_are_taken(tmp_path):
    links = [member("link", type=kind, linkname="..") for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE)]
    for odd in (*map(member, ("../../out", str(tmp_path / "out"), "..\\out", ".")), *links):
        with pytest.raises(Failure, match="plain file"):
            download_into(tmp_path / "inputs", arriving(odd + WHOLE))
        assert not any(tmp_path.iterdir())


def test_memory_grows_with_neither_the_number_of_files_nor_their_size(tmp_path):
    def blocks():
        yield from (member(f"audio/{number}") for number in range(3000))
        yield large
        yield from (bytes(2**16) for _ in range(128))
        yield WHOLE

    large = member("large", bytes(2**23))[:512]
    tracemalloc.start()
    try:
        download_into(tmp_path, blocks())
        assert tracemalloc.get_traced_memory()[1] < 1_200_000
    finally:
        tracemalloc.stop()
