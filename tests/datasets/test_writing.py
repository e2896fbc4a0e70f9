"""What all of `avboard dataset` does when it cannot read, write or import."""

import errno
import sys
from pathlib import Path

import numpy as np
import pytest

from evaluator.datasets.writing import new_folder, write_sound
from evaluator.messages import Refusal
from tests.support.trees import avboard, write

TOO_LONG = "x" * 300


def interrupt(target, command):
    with pytest.raises(KeyboardInterrupt), new_folder(target, command) as folder:
        write(folder / "hours", "of work")
        raise KeyboardInterrupt


@pytest.mark.parametrize("other", ["", "align write"])
def test_unfinished_work_is_kept_for_the_command_that_began_it(tmp_path, other):
    interrupt(tmp_path / "set", "dataset simulate")
    with pytest.raises(Refusal, match="avboard dataset simulate"), new_folder(tmp_path / "set", other):
        pass
    with new_folder(tmp_path / "set", "dataset simulate"):
        pass
    assert set(tmp_path.rglob("*")) == {tmp_path / "set", tmp_path / "set/hours"}


def test_what_a_killed_import_left_does_not_enter_a_resumable_set(tmp_path):
    write(tmp_path / "set.unfinished/scratch/0.wav", "another set's reference")
    with new_folder(tmp_path / "set", "dataset simulate"):
        pass
    assert not any((tmp_path / "set").iterdir())


def test_a_full_disk_is_named_and_leaves_no_part(tmp_path, monkeypatch):
    def fill(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(Refusal, match=r"a\.wav\. No space left"):
        write_sound(tmp_path / "a.wav", np.zeros(9), 16000)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", TOO_LONG],
        ["split", TOO_LONG, "new"],
        ["simulate", "speech", "noises", TOO_LONG],
        ["align", "status", TOO_LONG],
        ["align", "search", TOO_LONG, "videos", "work"],
    ],
)
def test_a_path_that_the_system_refuses_is_named(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = avboard("dataset", *arguments)
    assert done.exit_code == 1 and TOO_LONG in done.stderr and "too long" in done.stderr


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("speakers.clustering", ["speakers", "faces", "work", "sheet.png", "--speakers=1"]),
        ("alignment.ledger", ["align", "status", "work"]),
    ],
)
def test_a_missing_extra_is_named(module, arguments, monkeypatch):
    monkeypatch.setitem(sys.modules, f"evaluator.datasets.{module}", None)
    done = avboard("dataset", *arguments)
    assert done.exit_code == 1 and "pip install 'avboard[datasets]'" in done.stderr
