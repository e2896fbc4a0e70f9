"""Uploads an organizer's test set or architecture, unless the server has it already."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path, PureWindowsPath

import typer

from avboard_client.bundles import require_root
from avboard_client.chunks import Parcel, send_in_chunks
from avboard_client.downloading import MANIFEST
from avboard_client.errors import Failure
from avboard_client.packing import StreamedTar, WholeFile, model_content, name_of
from avboard_client.server import Json, Server
from avboard_client.terminal import printable
from avboard_client.texts import read_text

MEDIA_FIELDS = ("audio", "mixture", "target", "enrollment", "video", "face")


def store_asset(server: Server, kind: str, path: Path) -> Json:
    """The server's hash is of what it unpacks, so we note which hash each upload's bytes were given."""
    # This comes first, so that a wrong token is refused before any large file is read.
    stored = {(asset["kind"], asset["sha256"]) for asset in server.assets()}
    parcel = _test_set(path) if kind == "test_set" else _architecture(path)
    key = sha256(json.dumps([server.url, kind, parcel.file_name, parcel.fingerprint]).encode()).hexdigest()
    note = Path(typer.get_app_dir("avb"), "assets", f"{key}.json")
    with suppress(OSError, KeyError, TypeError, ValueError):
        if (kind, (asset := json.loads(note.read_bytes()))["sha256"]) in stored:
            print(printable(f"Unchanged: {path}"), file=sys.stderr)
            return dict(asset)
    try:
        asset = send_in_chunks(server, partial(server.begin_asset, kind), parcel)
    except Failure as failure:
        raise Failure(failure.code, f"{path}: {failure}") from None
    print(printable(f"Uploaded: {path}"), file=sys.stderr)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(asset))
    return dict(asset)


def _architecture(path: Path) -> Parcel:
    if path.is_dir():
        return Parcel(f"{name_of(path)}.tar", model_content(require_root(path)))
    return Parcel(name_of(path), WholeFile(path))


def _test_set(path: Path) -> Parcel:
    """Of a folder, only the manifest and the files that it names."""
    if path.is_file() and path.suffix != ".jsonl":
        return Parcel(name_of(path), WholeFile(path))
    manifest = path if path.is_file() else path / MANIFEST
    if not manifest.is_file():
        raise Failure("manifest_unreadable", f"{path} has no {MANIFEST}. Name the test set's folder.")
    folder = manifest.parent
    media = {name: folder / name for name in sorted(set(_media(manifest))) if (folder / name).is_file()}
    return Parcel(f"{name_of(folder)}.tar", StreamedTar(media | {MANIFEST: manifest}))


def _media(manifest: Path) -> Iterator[str]:
    """Passes over faulty lines and paths that leave the folder, which the server will point out."""
    for line in re.split("[\r\n]", read_text(manifest)):
        with suppress(AttributeError, RecursionError, TypeError, ValueError):
            fields = {key.strip().lower(): value for key, value in json.loads(line).items()}
            for name in (fields[key] for key in MEDIA_FIELDS if isinstance(fields.get(key), str)):
                if not (parsed := PureWindowsPath(name.strip())).anchor and ".." not in parsed.parts:
                    yield parsed.as_posix()
