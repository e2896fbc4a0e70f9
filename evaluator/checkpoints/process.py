"""The runner's process, seen from outside: its pipes, its deadlines and its memory."""

import os
import re
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from subprocess import PIPE, Popen
from threading import Event, Thread
from time import monotonic, sleep
from typing import IO, Any, cast

import psutil

from evaluator.checkpoints.failures import BundleFailure, garbled, reported
from evaluator.checkpoints.log import BLOCK_BYTES, Log
from evaluator.checkpoints.runner import wire
from evaluator.limits import MEGABYTE
from evaluator.messages import gettext_noop

Reply = tuple[dict[str, Any], dict[str, Any]]

WATCH_SECONDS = 0.05
LOOKS_BETWEEN_LISTINGS = 5
MOST_PROCESSES = 256
EXIT_SECONDS = 5
# Mapped files are left out, since the kernel can drop their pages.
_HELD = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PEAK = re.compile(rb"^VmHWM:\s+(\d+)", re.MULTILINE)


class RunnerProcess:
    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], memory_mb: int, log: Log
    ) -> None:
        self._popen = Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, cwd="/", start_new_session=True
        )
        self._requests, self._replies, self._printed = (
            cast(IO[bytes], pipe) for pipe in (self._popen.stdin, self._popen.stdout, self._popen.stderr)
        )
        self._root, self._memory_mb, self._log = psutil.Process(self._popen.pid), memory_mb, log
        self._family = [self._root]
        self._deadline: tuple[float, BundleFailure | None] = (inf, None)
        self._verdict: BundleFailure | None = None
        self._closed = Event()
        self._threads = [Thread(target=work, daemon=True) for work in (self._watch, self._drain)]
        for thread in self._threads:
            thread.start()

    def exchange(
        self, request: Reply | None, seconds: float, too_slow: BundleFailure, most_bytes: int
    ) -> Reply:
        def read(size: int) -> bytearray:
            nonlocal most_bytes
            if not 0 <= size <= most_bytes:
                raise garbled()
            most_bytes -= size
            if len(data := bytearray(self._replies.read(size))) < size:
                raise EOFError
            return data

        self._deadline = (monotonic() + seconds, too_slow)
        try:
            if request:
                self._requests.writelines(wire.pack(*request))
                self._requests.flush()
            header, arrays = wire.unpack(read)
            if "fault" in header:
                raise reported(header["fault"], header["values"])
        except (BrokenPipeError, EOFError):
            raise self._cause_of_death() from None
        except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
            raise garbled() from None
        finally:
            self._deadline = (inf, None)
        return header, arrays

    def peak_bytes(self) -> int:
        return self._kilobytes(_PEAK, self._list_family()) * 1024

    def close(self) -> None:
        """Returns once every process of the sandbox has gone."""
        self._closed.set()
        self._threads[0].join()
        self._kill()
        self._popen.wait()
        give_up = monotonic() + EXIT_SECONDS
        while any(map(_is_alive, self._family)) and monotonic() < give_up:
            sleep(0.005)
        self._threads[1].join(EXIT_SECONDS)
        for pipe in (self._requests, self._replies):
            with suppress(BrokenPipeError):
                pipe.close()

    def _cause_of_death(self) -> BundleFailure:
        self._threads[0].join()  # It ends with the process, or kills it at the deadline.
        if self._verdict:
            return self._verdict
        status = self._popen.wait()
        # bubblewrap reports a signal as 128 plus its number.
        number = -status if status < 0 else status - 128
        cause = signal.Signals(number).name if 0 < number < signal.SIGRTMIN - 2 else f"status {status}"
        template = gettext_noop("The bundle's process ended with %(cause)s. Its log may say why.")
        return BundleFailure("crashed", template, cause=cause)

    def _watch(self) -> None:
        looks = 0
        while not self._closed.wait(WATCH_SECONDS):
            if (looks := looks + 1) % LOOKS_BETWEEN_LISTINGS == 1:
                self._list_family()
            self._verdict = self._broken_limit()
            if self._verdict or not _is_alive(self._root):
                self._kill()
                return

    def _broken_limit(self) -> BundleFailure | None:
        deadline, too_slow = self._deadline
        if len(self._family) > MOST_PROCESSES:
            template = gettext_noop("The bundle started more than the limit of %(limit)s processes.")
            return BundleFailure("too_many_processes", template, limit=MOST_PROCESSES)
        if self._kilobytes(_HELD, self._family) * 1024 > self._memory_mb * MEGABYTE:
            template = gettext_noop(
                "The bundle used more than the limit of %(megabytes)s MB of memory. For long recordings, set "
                "window_seconds in bundle.toml."
            )
            return BundleFailure("out_of_memory", template, megabytes=self._memory_mb)
        return too_slow if monotonic() > deadline else None

    def _list_family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            self._family = [self._root, *self._root.children(recursive=True)]
        return self._family

    def _kill(self) -> None:
        # The kernel takes a PID namespace along with its first process. A trusted bundle has only its group.
        for process in self._list_family() if _is_alive(self._root) else self._family:
            with suppress(psutil.Error):
                process.kill()
        if self._popen.returncode is None:  # Until it is waited for, its id cannot be another's.
            with suppress(ProcessLookupError):
                os.killpg(self._popen.pid, signal.SIGKILL)

    def _drain(self) -> None:
        with self._printed:
            while data := os.read(self._printed.fileno(), BLOCK_BYTES):
                self._log.write(data)

    @staticmethod
    def _kilobytes(lines: re.Pattern[bytes], processes: Sequence[psutil.Process]) -> int:
        total = 0
        for process in processes:
            with suppress(OSError):
                total += sum(map(int, lines.findall(Path(f"/proc/{process.pid}/status").read_bytes())))
        return total


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
