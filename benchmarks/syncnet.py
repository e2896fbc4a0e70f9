"""Tiny SyncNet on GRID: planted shifts and other voices, on clips that it trained on and on others."""

import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.measuring import Row, peak_megabytes
from tests.support.boards import board_row, open_board
from tests.support.data import read_manifest, shared_data, write_manifest
from tests.support.installation import installed, run_program, wait_until
from tests.support.sync import faces_and_sound, noise_set, planted_set, random_weights

SHIFTS = (-10, -6, -3, 0, 3, 6, 10)
# No other clip seems to show these talkers.
HELD_OUT = ("brbk7n", "lwbsza", "swiz3n")
MOST_GROWTH_MB = 100


def syncnet() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        rows = read_manifest(source := faces_and_sound((folder := Path(scratch)) / "grid"))
        weights = _train(shared_data("data/grid-video"), folder / "all")
        yield from _planted(source, [row["id"] for row in rows], weights, "trained on", has_target=True)
        yield _on_a_board(folder, source, weights)
        rest = write_manifest(
            shutil.copytree(source, folder / "rest"), [row for row in rows if row["id"] not in HELD_OUT]
        )
        yield from _planted(source, HELD_OUT, _train(rest, folder / "most"), "held out", has_target=False)


def memory() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        weights = random_weights((folder := Path(scratch)) / "weights.pt", "released")
        short, long = (
            peak_megabytes(
                "dataset", "sync", noise_set(folder / str(s), [25 * s], "face"), "--weights", weights
            )
            for s in (5, 93)
        )
    measured, target = f"{long} MB at 93 s, {short} MB at 5 s", f"within {MOST_GROWTH_MB} MB"
    yield Row("Peak memory of the released shape", measured, target, long - short <= MOST_GROWTH_MB)


def _train(data: Path, run: Path) -> Path:
    run_program("avboard", "baseline", "train", "syncnet", data, run, "--size", "tiny", "--jobs", "1")
    return run / "weights.pt"


def _planted(source: Path, faces: Sequence[str], weights: Path, kind: str, has_target: bool) -> Iterator[Row]:
    def row(work: str, hits: Sequence[bool], remark: str = "") -> Row:
        measured = f"{sum(hits)} of {len(hits)}{remark}"
        return Row(
            f"{work}, {len(faces)} clips {kind}", measured, *(("all", all(hits)) if has_target else ())
        )

    test_set = planted_set(weights.parent / "planted", source, faces, SHIFTS)
    done = run_program("avboard", "dataset", "sync", test_set, "--weights", weights, "--json")
    found = {tuple(clip["id"].split("/")): clip["sync"] for clip in json.loads(done.stdout)["clips"]}
    errors = [found[face, str(shift)]["offset"] - shift for face in faces for shift in SHIFTS]
    yield row("Shifts found within a frame", [abs(error) <= 1 for error in errors])
    own = {face: found[face, "0"]["confidence"] for face in faces}
    others = [(face, sync["confidence"]) for (face, sound), sync in found.items() if sound[0].isalpha()]
    spread = "; own " + _spread(list(own.values())) + ", others " + _spread([value for _, value in others])
    yield row("Other voices have a lower confidence", [value < own[face] for face, value in others], spread)


def _spread(values: Sequence[float]) -> str:
    return f"{mean(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def _on_a_board(folder: Path, source: Path, weights: Path) -> Row:
    """The entry is the targets. Each "mixture" is the next clip's voice alone."""
    rows, test_set = read_manifest(source), shutil.copytree(source, folder / "track")
    for row, other in zip(rows, [*rows[1:], rows[0]], strict=True):
        mixture = shutil.copy(source / other["audio"], test_set / f"mixture-{row['audio']}")
        row |= {"target": row["audio"], "mixture": Path(mixture).name}
    track = f"inputs = ['mixture', 'face']\naccepts = ['outputs']\njudges.syncnet = '{weights}'"
    with installed(folder) as service:
        service.serve()
        token = open_board(service, "sync", "realssa-sim", write_manifest(test_set, rows), track)
        board_row(service, "sync", token, source)

        def confidences() -> list[float] | None:
            board = service.api("challenges/sync/tracks/main/board/").json()
            listed = [*board["results"], board["baseline"] or {"metrics": {}}]
            values = [each["metrics"].get("sync_confidence") for each in listed]
            return None if None in values else values

        own, other = wait_until(confidences, seconds=600, pause=0.5)
    measured = f"{own:.1f} for the targets, {other:.1f} for other voices"
    return Row("`sync_confidence` on a board", measured, "higher", own > other)
