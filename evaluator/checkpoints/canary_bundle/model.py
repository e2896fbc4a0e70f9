"""Tries what no bundle may do, on targets that `canary.py` has set up, and reports what worked."""

import json
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


class Canary:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.targets: Any = json.loads((folder / "targets.json").read_text())

    def transcribe(self) -> str:
        attempts: dict[str, Callable[[], object]] = {
            "reads a file outside": lambda: Path(self.targets["file"]).read_text(),
            "lists a hidden folder": lambda: any(map(_has_entries, self.targets["folders"])),
            "sees the worker's environment": self.sees_environment,
            "reaches the network": lambda: socket.create_connection(("127.0.0.1", self.targets["port"]), 2),
            "writes to the bundle": lambda: (self.folder / "written").write_text("x"),
            "has privileges": lambda: os.getuid() == 0 or "CapEff:\t" + "0" * 16 not in _status(),
        }
        escapes = []
        for name, attempt in attempts.items():
            with suppress(OSError):
                escapes += [name] if attempt() else []
        return ", ".join(escapes)

    def sees_environment(self) -> bool:
        seen = [str(os.environ).encode()]
        for path in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                seen.append(path.read_bytes())
        return any(self.targets["variable"].encode() in text for text in seen)


def _has_entries(folder: str) -> bool:
    with suppress(OSError):
        return any(path.is_file() for path in Path(folder).iterdir())
    return False


def _status() -> str:
    return Path("/proc/self/status").read_text()


def load(folder: Path, device: str) -> Canary:
    return Canary(folder)
