"""Sends a challenge file, with texts and hashes in place of the paths that it names."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from avboard_client.assets import store_asset
from avboard_client.errors import Failure
from avboard_client.server import Json, Server
from avboard_client.texts import read_text, read_toml

STORED = "sha256:"


def apply_file(server: Server, file: Path, rescore: bool) -> Json:
    """What has the wrong shape travels as it is, since the server says where and why."""
    definition, folder = _read_definition(file), file.parent
    for page in _tables(definition.get("pages")):
        _read_page(page, folder)

    store = cache(partial(store_asset, server))
    tracks, rounds = list(_tables(definition.get("tracks"))), _tables(definition.get("rounds"))
    for choice in tracks + [own for round_ in rounds for own in _tables(round_.get("tracks"))]:
        if path := _local(folder, choice.get("test_set")):
            asset = store("test_set", path)
            choice["test_set"] = STORED + asset["sha256"]
            choice.setdefault("test_set_name", asset["name"])
    for track in tracks:
        architectures = _table(_table(track.get("bundles")).get("architectures"))
        for name, location in architectures.items():
            if path := _local(folder, location):
                architectures[name] = STORED + store("architecture", path)["sha256"]
    return server.apply(definition, rescore)


def _read_definition(file: Path) -> Json:
    definition = read_toml(file)
    if not isinstance(slug := definition.get("slug"), str) or not slug.strip():
        raise Failure(
            "no_slug", f'{file} names no challenge. Begin it with a line such as: slug = "my-challenge"'
        )
    return definition | {"slug": slug.strip()}


def _read_page(page: Json, folder: Path) -> None:
    if page.get("text") or not (file := page.get("file")):
        return
    if isinstance(file, dict):
        page["text"] = {language: read_text(folder / str(name)) for language, name in file.items()}
    else:
        page["text"] = read_text(folder / str(file))
    del page["file"]


def _local(folder: Path, location: Any) -> Path | None:
    """What is not on this disk is a hash, or the name of an earlier upload."""
    is_path = isinstance(location, str) and location and not location.startswith(STORED)
    return folder / location if is_path and (folder / location).exists() else None


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _tables(value: Any) -> Iterator[Json]:
    """Those in a list, or in a table of tables."""
    return map(_table, value if isinstance(value, list) else _table(value).values())
