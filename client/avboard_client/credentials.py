"""The server and token to use: from the environment, or as `avb login` saved them."""

import json
import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import typer

from avboard_client.errors import Failure

# What follows the server's own address in that of one of its pages.
PAGE = re.compile(r"(?<=[^/])/(accounts|api|challenges|results|submissions)(/.*)?$")


@dataclass(frozen=True)
class Credentials:
    url: str
    token: str


def normalise_url(url: str) -> str:
    url = PAGE.sub("", url.strip()).rstrip("/")
    if "://" in url:
        return url
    is_local = url.partition(":")[0] in ("127.0.0.1", "localhost")
    return f"{'http' if is_local else 'https'}://{url}"


def load_credentials() -> Credentials:
    saved = _saved()
    if not (url := normalise_url(os.environ["AVB_URL"]) if os.environ.get("AVB_URL") else saved.url):
        raise Failure("not_logged_in", "No server is set. Run: avb login URL")
    # A saved token goes only to the server that it came from.
    return Credentials(
        url, os.environ.get("AVB_TOKEN", "").strip() or (saved.token if url == saved.url else "")
    )


def save_credentials(credentials: Credentials) -> Path:
    path = _path()
    path.parent.mkdir(parents=True, exist_ok=True)
    # A temporary file starts out readable by its owner alone.
    with NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        json.dump(asdict(credentials), file)
    return Path(file.name).replace(path)


def _saved() -> Credentials:
    try:
        return Credentials(**json.loads(_path().read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return Credentials("", "")


def _path() -> Path:
    return Path(typer.get_app_dir("avb")) / "credentials.json"
