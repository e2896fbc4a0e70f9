"""Keeps a set of child processes running, and takes them along when it ends."""

import logging
import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from subprocess import PIPE, Popen, TimeoutExpired
from threading import Event, Thread
from typing import Self

CHECK_SECONDS = 0.5
# More than the web server gives its requests.
GRACE_SECONDS = 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Child:
    name: str
    command: Sequence[str]
    descriptors: Sequence[int] = ()

    def start(self) -> Popen[bytes]:
        # In a session of its own, so that Ctrl-C reaches the supervisor alone.
        return Popen(self.command, stdin=PIPE, pass_fds=self.descriptors, start_new_session=True)


class Supervisor:
    def __init__(self, children: Sequence[Child]) -> None:
        self.children = children
        self.processes: list[Popen[bytes]] = []
        self.stopped = Event()

    def __enter__(self) -> Self:
        set_on_signal(self.stopped)
        self.processes = [child.start() for child in self.children]
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        for process in self.processes:
            process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for process in self.processes:
            try:
                process.wait(max(0, deadline - time.monotonic()))
            except TimeoutExpired:
                _kill_with_descendants(process)

    def watch(self, seconds: float = CHECK_SECONDS) -> bool:
        """Waits, and restarts the children that died. False once it is time to stop."""
        if self.stopped.wait(seconds):
            return False
        for place, (child, process) in enumerate(zip(self.children, self.processes, strict=True)):
            if process.poll() is not None:
                logger.warning(
                    "The %s ended with status %s. Starting another.", child.name, process.returncode
                )
                _kill_with_descendants(process)
                self.processes[place] = child.start()
        return True


def set_on_signal(stopped: Event) -> Event:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: Thread(target=stopped.set).start())
    return stopped


def stop_with_supervisor() -> None:
    """For a child. Its input closes when the supervisor ends, even by SIGKILL."""

    def wait_for_end() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    Thread(target=wait_for_end, daemon=True).start()


def _kill_with_descendants(process: Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
