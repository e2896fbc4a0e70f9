"""Real models through the service, against the same models run directly, and what the sandbox costs."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from benchmarks.measuring import Row, medians, show
from evaluator.scoring import score
from tests.support import real_bundles
from tests.support.bundles import WATCHES, spoken_set, write_bundle
from tests.support.installation import installed, wait_until

SETS = [("lrs2-id", "librispeech-audio"), ("cdsd-tta", "aishell-audio")]


def real_models() -> Iterator[Row]:
    with TemporaryDirectory() as scratch, installed(Path(scratch)) as service:
        yield _overhead(Path(scratch))
        service.serve()
        token = service.add_user("ann")
        for example, (protocol, data) in product(("wav2vec2", "whisper"), SETS):
            rows = real_bundles.open_track(service, slug := f"{example}-{data}", protocol, data)
            bundle = real_bundles.make_bundle(service, slug, example, protocol)
            started = perf_counter()
            entry = real_bundles.submit(service, slug, bundle, token)
            scored = perf_counter()
            path = f"submissions/{entry['id']}/"
            wait_until(partial(_is_finished, service, path, token), 1800, 0.5)
            profiled = perf_counter()
            direct = real_bundles.direct_transcripts(example, protocol, bundle, rows)
            same = sum(
                a == b for a, b in zip(real_bundles.stored_transcripts(service, rows), direct, strict=True)
            )
            key = entry["ranked_metric"]["key"]
            measured = (
                f"{same} of {len(rows)} transcripts the same, {key} {entry['metrics'][key]:.2f}; "
                f"{show(scored - started)} from upload to score, {show(perf_counter() - profiled)} directly; "
                f"{show(profiled - scored)} more for the profile"
            )
            yield Row(f"{example} on {data}", measured, "the same", same == len(rows))


def _is_finished(service: Any, path: str, token: str) -> bool:
    return not service.api(path, token).json()["pending"]


def _overhead(folder: Path) -> Row:
    bundle = write_bundle(folder / "idle", WATCHES, "transcribe(self, video)")
    one, many = (spoken_set(folder / str(size), public=size) for size in (2, 2002))
    small, large = medians(
        lambda: score("lrs2-id", one, bundle), lambda: score("lrs2-id", many, bundle), runs=3
    )
    return Row("A model that does nothing", f"{show(small)}, and {show((large - small) / 2000)} an utterance")
