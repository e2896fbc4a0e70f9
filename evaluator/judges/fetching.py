"""Downloads judges. Nothing else in this package uses the network."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import TypeVar

from evaluator.judges import store
from evaluator.judges.staging import make_once
from evaluator.messages import Message, Refusal, gettext_noop, printable, quote

HUB_PATIENCE_SECONDS = 12
RESEMBLYZER_RELEASE = "Resemblyzer==0.1.4"
RESEMBLYZER_WHEEL_SHA256 = "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f"
CHARACTERS_OF_CAUSE = 200

Answer = TypeVar("Answer")


def fetch_judge(kind: str, name: str) -> None:
    """Make the judge available, or refuse with the remedy. With no file named for it, do nothing."""
    if kind in store.SUPPLIED_JUDGES and not name:
        return
    problem = store.judge_unavailable(kind, name)
    if problem and problem.code == "judge_not_fetched":
        is_resemblyzer = store.is_resemblyzer(kind, name)
        download = _download_resemblyzer if is_resemblyzer else partial(_download_model, kind, name)
        make_once(store.location(kind, name), download)
    else:
        refuse_if(problem)


def refuse_if(problem: Message | None) -> None:
    if problem:
        raise Refusal(problem.code, problem.template, **problem.values)


def _download_model(kind: str, name: str, folder: Path) -> None:
    refuse_if(store.missing_packages(["huggingface_hub"]))
    from huggingface_hub import HfApi

    hub = HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)
    try:
        model = _within(HUB_PATIENCE_SECONDS, lambda: hub.model_info(name, timeout=HUB_PATIENCE_SECONDS))
        files = [file.rfilename for file in model.siblings or [] if "/" not in file.rfilename]
        for file in [file for file in files if file.endswith((".json", ".txt"))] + store.choose_weights(
            files
        ):
            hub.hf_hub_download(name, file, revision=model.sha, local_dir=folder)
    except Exception as error:  # The hub's client has changed its HTTP library, and so its errors, twice.
        raise Refusal(
            "judge_download_failed",
            gettext_noop(
                "The judge %(name)s could not be fetched from the model hub (%(cause)s). Check the name and "
                "the network, set HF_ENDPOINT to a mirror, or name a folder that holds the model."
            ),
            name=quote(name),
            cause=_cause(str(error).strip().partition("\n")[0] or type(error).__name__),
        ) from error
    shutil.rmtree(folder / ".cache", ignore_errors=True)
    refuse_if(store.wrong_contents(kind, name, folder))


def _within(seconds: float, ask: Callable[[], Answer]) -> Answer:
    """A client's own timeout leaves out name look-ups, and starts afresh for each of a host's addresses."""
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer.result(seconds)


def _download_resemblyzer(folder: Path) -> None:
    """Through pip, which knows the operator's index, proxy and certificates. Nothing is installed or run."""
    refuse_if(store.missing_packages(["pip"]))
    with tempfile.TemporaryDirectory() as downloads:
        options = ["--no-deps", "--only-binary=:all:", "--retries=0", "--no-input", f"--dest={downloads}"]
        pip = subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "download",
                "--disable-pip-version-check",
                *options,
                RESEMBLYZER_RELEASE,
            ],
            capture_output=True,
            text=True,
            errors="replace",
        )
        wheel = next(Path(downloads).glob("*.whl"), None)
        if pip.returncode or wheel is None:
            raise Refusal(
                "judge_download_failed",
                gettext_noop(
                    "pip could not download %(release)s, which holds the speaker judge (%(cause)s). "
                    "Check the network, set PIP_INDEX_URL to a mirror, or set PIP_FIND_LINKS to a folder "
                    "with its wheel."
                ),
                release=RESEMBLYZER_RELEASE,
                cause=_cause(pip.stderr.strip().rpartition("\n")[2]),
            )
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != RESEMBLYZER_WHEEL_SHA256:
            raise Refusal(
                "judge_checksum",
                gettext_noop(
                    "The download of %(release)s differs from the published file. Check which package index "
                    "pip uses, and try again."
                ),
                release=RESEMBLYZER_RELEASE,
            )
        with zipfile.ZipFile(wheel) as archive:
            weights = archive.read(f"resemblyzer/{store.RESEMBLYZER_WEIGHTS}")
    (folder / store.RESEMBLYZER_WEIGHTS).write_bytes(weights)


def _cause(text: str) -> str:
    return printable(text[:CHARACTERS_OF_CAUSE])
