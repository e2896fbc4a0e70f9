"""What a bundle prints, in bounded memory."""

import re
from threading import Lock

BLOCK_BYTES = 64 * 1024
HEAD_BYTES = 128 * 1024
TAIL_BYTES = 896 * 1024
_CONTROLS = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Log:
    def __init__(self) -> None:
        self._kept, self._dropped, self._lock = bytearray(), 0, Lock()

    def write(self, data: bytes) -> None:
        with self._lock:
            self._kept += data
            if (excess := len(self._kept) - HEAD_BYTES - TAIL_BYTES) > 0:
                del self._kept[HEAD_BYTES : HEAD_BYTES + excess]
                self._dropped += excess

    def note(self, text: str) -> None:
        self.write(f"[avboard] {text}\n".encode(errors="replace"))

    def __str__(self) -> str:
        with self._lock:
            gap = f"\n[avboard] {self._dropped:,} bytes are left out here.\n" if self._dropped else ""
            text = (self._kept[:HEAD_BYTES] + gap.encode() + self._kept[HEAD_BYTES:]).decode(errors="replace")
        # A progress bar redraws its line, and only its last state is worth reading.
        return _CONTROLS.sub(
            "", "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
        )
