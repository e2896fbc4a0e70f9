"""Sends a bundle or a weights file to a real service, and reads its row on the board."""

import json
import shutil

from tests.support.data import read_manifest, write_manifest
from tests.support.installation import wait_until


def open_board(service, slug, protocol, test_set, track=""):
    """On a copy of the test set, whose first clip is also the sample. `service` is serving."""
    rows = read_manifest(folder := shutil.copytree(test_set, service.folder / f"{slug}-set"))
    write_manifest(folder, [*rows, rows[0] | {"id": "sample", "split": "sample"}])
    service.add_challenge(slug, folder, protocol=protocol, track=track)
    service.run("avb", "login", service.url, "--token", token := service.add_user(f"{slug}-entrant"))
    return token


def board_row(service, slug, token, submission, *options):
    """`options` go to `avb submit`."""
    sent = service.run("avb", "submit", slug, "main", submission, "--json", *options)
    path = f"submissions/{json.loads(sent.stdout)['id']}/"

    def ended():
        entry = service.api(path, token).json()
        return entry["status"] not in ("queued", "running") and entry

    entry = wait_until(ended, seconds=900, pause=0.5)
    assert entry["status"] == "scored", entry
    (row,) = service.board(slug)
    return row
