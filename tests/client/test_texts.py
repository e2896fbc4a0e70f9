"""An organizer's files, as they are saved."""

import pytest

from avboard_client.assets import _media
from avboard_client.texts import read_text
from evaluator.readers.manifest import read_test_set

FRENCH, CHINESE = "Les résultats sont publiés à la fin.", "请勿传播测试数据。"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FRENCH, "cp1252"),
        (FRENCH, "utf-16"),
        (CHINESE, "gb18030"),
        (CHINESE, "utf-8-sig"),
        ("é é\nü", "utf-8"),
    ],
)
def test_a_page_reads_as_it_was_typed(tmp_path, text, encoding):
    (page := tmp_path / "rules.md").write_bytes(text.encode(encoding))
    assert read_text(page) == text


def test_the_media_that_are_sent_are_those_that_the_server_looks_for(tmp_path):
    lines = [r'{"id": "a", " Audio": "wav\\a.wav ", "mixture": NaN}', '{"id": "b", "audio": "./wav/b.wav"}']
    (manifest := tmp_path / "manifest.jsonl").write_bytes("\r".join(lines).encode())
    wanted = [tmp_path / utterance["audio"] for utterance in read_test_set(tmp_path, ()).utterances]
    assert (
        [tmp_path / name for name in _media(manifest)] == wanted == [tmp_path / f"wav/{n}.wav" for n in "ab"]
    )
