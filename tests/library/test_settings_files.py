import pytest

from evaluator.checkpoints.bundle_settings import read_settings
from evaluator.messages import Refusal
from evaluator.readers.toml import parse_toml


@pytest.mark.parametrize("name", ["bundle.toml.txt", "Bundle.TOML"])
def test_misnamed_settings_are_not_passed_over(tmp_path, name):
    (tmp_path / name).write_text("window_seconds = 4")
    with pytest.raises(Refusal, match=r"Name it bundle\.toml"):
        read_settings(tmp_path)


@pytest.mark.parametrize(
    "text", ["a." * 2000 + "a = 1", "a = { " + '"a" . ' * 2000 + "a = 1 }"], ids=["top", "inline"]
)
def test_an_absurd_key_is_refused(tmp_path, text):
    (tmp_path / "bundle.toml").write_text(text)
    with pytest.raises(Refusal, match="nested too deeply"):
        read_settings(tmp_path)


def test_many_sentences_are_no_key():
    text = "Read the rules. " * 100 + "." * 100
    assert parse_toml(f'text = "{text}"'.encode(), "challenge.toml") == {"text": text}
