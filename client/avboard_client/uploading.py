"""Checks or sends what a path holds, in the way that its track needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from avboard_client.bundles import ENTRY, WEIGHTS_SUFFIXES, is_bundle, is_weights
from avboard_client.chunks import Parcel, send_in_chunks
from avboard_client.display.receipts import show_notices
from avboard_client.entries import Entry
from avboard_client.errors import Failure, file_errors
from avboard_client.listing import list_files, unchecked
from avboard_client.packing import audio_content, model_content, name_of, transcripts_file
from avboard_client.progress import Meter
from avboard_client.server import Json, Server, Track


def check(server: Server, track: Track, path: Path, declared: Mapping[str, str]) -> Json:
    with file_errors("read"):
        if _is_model(track, path):
            detail = "A model is checked by running it. Give the same path to `avb submit` with --trial."
            raise Failure("use_trial", f"{detail} That spends no quota.")
        if track.takes_audio:
            return _check_audio(server, track, path)
        with _open_transcripts(path) as file:
            return server.check_transcripts(track, name_of(path), file, declared)


def upload(server: Server, track: Track, path: Path, entry: Entry) -> Json:
    begin = partial(server.begin_upload, track, entry)
    with file_errors("read"):
        if _is_model(track, path, entry.trial, entry.architecture):
            # The server knows bare weights by their suffix, which a folder's name may happen to end in.
            suffix = ".tar" if path.is_dir() and name_of(path).lower().endswith(WEIGHTS_SUFFIXES) else ""
            return send_in_chunks(server, begin, Parcel(name_of(path) + suffix, model_content(path)))
        if track.takes_audio:
            show_notices(_check_audio(server, track, path))
            return send_in_chunks(server, begin, Parcel(name_of(path), audio_content(path)))
        # The server checks transcripts as it takes them.
        with _open_transcripts(path) as file:
            return server.submit(track, name_of(path), file, entry)


def _is_model(track: Track, path: Path, trial: bool = False, architecture: str = "") -> bool:
    """Refuses outputs where only a model will do, so that a trial never spends quota."""
    if path.name == ENTRY:
        raise Failure("not_a_bundle", f"A bundle is the whole folder of {ENTRY}. Give that: {path.parent}")
    if architecture and path.is_dir():
        raise Failure("not_weights", f"--architecture goes with one file of weights, and {path} is a folder.")
    if architecture or is_weights(path) or ((track.takes_bundles or trial) and is_bundle(path)):
        return True
    if trial or (track.takes_bundles and not track.takes_outputs):
        rule = "A trial runs a model" if trial else "This track takes only models"
        raise Failure(
            "not_a_bundle",
            f"{rule}, and {path} is neither a file of weights nor a folder or archive with model.py at its "
            "top. To start a bundle, run: avb init PROTOCOL",
        )
    return False


def _check_audio(server: Server, track: Track, path: Path) -> Json:
    files = list_files(path)
    verdict = server.check_listing(track, name_of(path), (file._asdict() for file in files))
    return verdict | {"notices": verdict["notices"] + unchecked(files)}


@contextmanager
def _open_transcripts(path: Path) -> Iterator[IO[bytes]]:
    with (
        transcripts_file(path) as packed,
        Meter("Uploading") as meter,
        meter.bar.open(packed, "rb", task_id=meter.task) as file,
    ):
        yield file
