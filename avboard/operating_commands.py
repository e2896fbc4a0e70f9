"""The commands that run and look after an installation."""

import json
import signal
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from avboard.exits import refusals_exit

Supervised = Annotated[bool, Option("--supervised", hidden=True)]
AliveFile = Annotated[
    Path | None, Option(help="Touched at each report to the database, for a container's health check.")
]


class Queue(StrEnum):
    short = "short"
    cpu = "cpu"
    gpu = "gpu"


def prepare() -> None:
    from leaderboard import installation

    installation.prepare()


@refusals_exit()
def serve(
    demo: Annotated[bool, Option("--demo", help="Load the demo challenge and print a login.")] = False,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    workers: Annotated[bool, Option(help="Start a worker for each queue.")] = True,
) -> None:
    """Run the web server, the workers and the reaper on 127.0.0.1. State is kept in AVBOARD_DATA_DIR."""
    prepare()
    from avboard.service import run_service

    run_service(port, demo, workers)


@refusals_exit()
def web(
    host: Annotated[str, Option(help="Any other than 127.0.0.1 belongs behind a TLS proxy.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    descriptor: Annotated[int | None, Option(hidden=True)] = None,
) -> None:
    """Run the web server alone."""
    _start_process(supervised=descriptor is not None)
    from avboard.service import listen
    from leaderboard.webserver import WebServer

    WebServer(listen(host, port).detach() if descriptor is None else descriptor).run()


@refusals_exit()
def worker(
    queue: Annotated[
        Queue, Option(help="short: transcripts. cpu: signal metrics and DNSMOS. gpu: bundles and judges.")
    ] = Queue.short,
    alive_file: AliveFile = None,
    supervised: Supervised = False,
) -> None:
    """Run one worker."""
    _start_process(supervised)
    from workers.worker import run_worker

    run_worker(queue.value, alive_file)


@refusals_exit()
def reaper(alive_file: AliveFile = None) -> None:
    """Run the reaper alone. It queues dead workers' jobs again, sends mail and cleans up."""
    _start_process(supervised=False)
    from threading import Event

    from workers.reaper import run_reaper
    from workers.supervisor import set_on_signal

    run_reaper(set_on_signal(Event()), alive_file)


@refusals_exit()
def backup(
    folder: Annotated[Path, Argument(help="Give the same one again, and only new files are copied.")],
) -> None:
    """Copy the database and the stored files, while the service runs."""
    _load()
    from avboard.announcements import print_backup
    from avboard.progress import counting
    from leaderboard.backups.taking import take_backup

    # So that it lets go of its hold on deletions.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with counting("Copying files") as advance:
        taken = take_backup(folder, advance)
    print_backup("Saved", taken)
    sys.exit(bool(taken.missing))


@refusals_exit()
def restore(
    backup: Annotated[
        Path, Argument(help="A backup's folder, for its latest snapshot, or one snapshot in it.")
    ],
    take_over: Annotated[
        bool, Option("--take-over", help="Use the files of another database, which has stopped for good.")
    ] = False,
    files_only: Annotated[
        bool, Option("--files-only", help="Put back an installation's absent and damaged files.")
    ] = False,
) -> None:
    """Fill an empty installation from a backup, on either database and either storage."""
    _load()
    from avboard.announcements import print_backup
    from avboard.progress import counting
    from leaderboard.backups.restoring import mend_files, restore_backup

    with counting("Copying files") as advance:
        restored = (mend_files if files_only else restore_backup)(backup, take_over, advance)
    print_backup("Restored", restored)
    sys.exit(bool(restored.missing))


def doctor(as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Check the installation, and say how to mend what is wrong."""
    from workers.doctor import examine

    findings = examine()
    lines = (f"{each.level:8} {each.subject:13} {each.detail}" for each in findings)
    print(
        json.dumps([asdict(each) for each in findings], ensure_ascii=False) if as_json else "\n".join(lines)
    )
    sys.exit(any(finding.level == "error" for finding in findings))


def _load() -> None:
    from leaderboard.installation import load_django

    load_django()


def _start_process(supervised: bool) -> None:
    from workers.supervisor import stop_with_supervisor

    if supervised:
        stop_with_supervisor()
        _load()
    else:
        prepare()
        from leaderboard import broker

        broker.prepare()


COMMANDS = (serve, web, worker, reaper, backup, restore, doctor)
