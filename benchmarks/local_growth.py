"""The commands that need no server, at the papers' sizes and at ten times those."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.corpora import AISHELL, LIBRISPEECH, damaged
from benchmarks.full_size import SCENARIOS
from benchmarks.measuring import MOST_GROWTH, TIMES, Row, peak_megabytes, show
from tests.support.audio import encoded, write_files
from tests.support.bundles import WATCHES, spoken_set, write_bundle
from tests.support.data import write_manifest, write_tsv
from tests.support.installation import run_program
from tests.support.mixtures import clips

DISTINCT_CLIPS = 200

Arguments = list[str | Path]
# Each writes its inputs, and yields the names and arguments of commands.
Commands = Iterator[tuple[str, Arguments]]


def growth() -> Iterator[Row]:
    for commands, size, unit in (
        (_lip_reading, 766, "utterances"),
        (_adapted_transcripts, 8250, "utterances"),
        (_simulated_audio, 9169, "clips"),
        (_real_audio, 54, "recordings"),
        (_test_set_tools, 8250, "clips"),
    ):
        small, large = (_measure(commands, count) for count in (size, TIMES * size))
        for name, (before, small_mb) in small.items():
            after, large_mb = large[name]
            yield Row(
                f"{name}, {size:,} and {TIMES * size:,} {unit}",
                f"{show(before)}, {small_mb} MB; {show(after)}, {large_mb} MB; {after / before:.1f}×",
                f"{MOST_GROWTH}×, 1,024 MB",
                after <= MOST_GROWTH * before and large_mb < 1024,
            )


def _measure(commands: Callable[[Path, int], Commands], size: int) -> dict[str, tuple[float, int]]:
    measured = {}
    with TemporaryDirectory() as scratch:
        for name, arguments in commands(Path(scratch), size):
            started = time.perf_counter()
            megabytes = peak_megabytes(*arguments)
            measured[name] = time.perf_counter() - started, megabytes
    return measured


def _lip_reading(folder: Path, size: int) -> Commands:
    (corpus := damaged(LIBRISPEECH, size, 0.47, " ")).write_test_set(folder / "set")
    score: Arguments = ["score", "lrs2-id", folder / "set", write_tsv(folder / "a.tsv", corpus.by_id)]
    yield "`score lrs2-id`", score
    (saved := folder / "a.json").write_text(run_program("avboard", *score, "--json", "--utterances").stdout)
    yield "`table` of 20 results", ["table", *[saved] * 20]
    bundle = write_bundle(folder / "idle", WATCHES, "transcribe(self, video)")
    yield "`score` of an idle bundle", ["score", "lrs2-id", spoken_set(folder / "video", size), bundle]


def _adapted_transcripts(folder: Path, size: int) -> Commands:
    for step in (0, 1, 3, 5, 10):
        corpus = damaged(AISHELL, size, 0.8 - step / 100, "")
        write_tsv(folder / f"steps/steps_{step}.tsv", corpus.by_id)
    corpus.write_test_set(folder / "set")
    score: Arguments = ["score", "cdsd-tta", folder / "set", folder / "steps"]
    yield "`score cdsd-tta`, five steps", score
    yield "The same with `--utterances`", [*score, "--utterances"]
    yield "The same with `--report`", [*score, "--report", folder / "report.html"]
    rows = [{"id": id_, "text": text} for id_, text in zip(corpus.by_id, corpus.references, strict=True)]
    pair = [folder / f"steps/steps_{step}.tsv" for step in (0, 10)]
    yield (
        "`compare`, no speaker labels",
        ["compare", "cdsd-tta", write_manifest(folder / "bare", rows), *pair],
    )


def _simulated_audio(folder: Path, size: int) -> Commands:
    both = _write_audio(folder, size, (3, 6.2), DISTINCT_CLIPS)
    score: Arguments = ["score", "realssa-sim", *both, "--metrics", "si_snri"]
    yield "`score realssa-sim`, SI-SNRi with `--report`", [*score, "--report", folder / "report.html"]


def _real_audio(folder: Path, size: int) -> Commands:
    both = _write_audio(folder, size, (93, 93), distinct=6)
    yield "`score realssa-real`, DNSMOS", ["score", "realssa-real", *both, "--metrics", "dnsmos_ovrl"]


def _test_set_tools(folder: Path, size: int) -> Commands:
    corpus = damaged(AISHELL, size, 0, "")
    sounds = [encoded(clip.target, subtype="PCM_16") for clip in clips(DISTINCT_CLIPS, seed=23)]
    speakers = [f"{row % 8 + 1:02}" for row in range(size)]
    _link(folder, sounds, [f"cdsd/Audio/{speaker}/u{row}.wav" for row, speaker in enumerate(speakers)])
    labels = {f"cdsd/Text/{speaker}_label.txt": bytearray() for speaker in speakers}
    for row, (speaker, text) in enumerate(zip(speakers, corpus.references, strict=True)):
        labels[f"cdsd/Text/{speaker}_label.txt"] += f"u{row} {text}\n".encode()
    write_files(folder, labels)
    yield "`dataset import cdsd`", ["dataset", "import", "cdsd", folder / "cdsd", folder / "all"]
    yield "`dataset split`", ["dataset", "split", folder / "all", folder / "final", "--opaque-ids"]
    yield "`dataset check`", ["dataset", "check", folder / "final"]


def _write_audio(folder: Path, size: int, seconds: tuple[float, float], distinct: int) -> tuple[Path, Path]:
    made, rng = list(clips(distinct, seconds, seed=23)), np.random.default_rng(23)
    for field, place in (("mixture", "set/m"), ("target", "set/t"), ("output", "out/u")):
        sounds = [encoded(getattr(clip, field), subtype="PCM_16") for clip in made]
        _link(folder, sounds, [f"{place}{row}.wav" for row in range(size)])
    rows = [
        {"id": f"u{row}", "mixture": f"m{row}.wav", "target": f"t{row}.wav", "speaker": f"s{row // 10}"}
        | {"scenario": SCENARIOS[row % 4], "near_speakers": int(rng.integers(1, 5)), "overlap": rng.random()}
        for row in range(size)
    ]
    return write_manifest(folder / "set", rows), folder / "out"


def _link(folder: Path, contents: Sequence[bytes], names: Sequence[str]) -> None:
    """The contents take turns, as hard links, since 91,690 distinct clips would fill 40 GB."""
    write_files(folder, dict(zip(names, contents, strict=False)))
    for earlier, name in zip(names, names[len(contents) :], strict=False):
        os.link(folder / earlier, folder / name)
