"""Proves that the sandbox confines, by running a bundle that tries to get out."""

import json
import os
import socket
from collections.abc import Sequence
from pathlib import Path
from shutil import copytree, which
from tempfile import TemporaryDirectory
from uuid import uuid4

from evaluator.checkpoints.bundle_settings import DEFAULT_RUNTIME
from evaluator.checkpoints.bundles import unpack
from evaluator.checkpoints.launching import Launcher
from evaluator.checkpoints.runtimes import find_runtime
from evaluator.limits import Limits
from evaluator.messages import Message, Refusal, gettext_noop, message, printable

CANARY_BUNDLE = Path(__file__).with_name("canary_bundle")


def why_unconfined(hidden: Sequence[Path] = ()) -> Message | None:
    """None once the proof has passed."""
    if not which("bwrap"):
        template = gettext_noop(
            "bubblewrap is not installed. Install it, such as with: apt install bubblewrap"
        )
        return message("no_sandbox", template)
    try:
        escapes = find_escapes(hidden)
    except (OSError, Refusal) as error:
        template = gettext_noop(
            "The sandbox cannot start. It needs bubblewrap 0.8 or newer, and user namespaces: on "
            "Ubuntu 24.04, enable the AppArmor profile bwrap-userns-restrict; in Docker, run the worker as "
            "an ordinary user with seccomp, AppArmor and system paths unconfined. %(error)s"
        )
        return message("no_sandbox", template, error=printable(" ".join(str(error).split())))
    template = gettext_noop("The sandbox does not confine: a test bundle %(escapes)s. Reinstall bubblewrap.")
    return message("no_sandbox", template, escapes=escapes) if escapes else None


def find_escapes(hidden: Sequence[Path] = (), is_trusted: bool = False) -> str:
    variable = f"CANARY_{uuid4().hex}"
    with TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as listener:
        # Open to all, so that only the sandbox stands in the way.
        Path(scratch).chmod(0o755)
        (canary := Path(scratch, "canary")).write_text("canary")
        canary.chmod(0o644)
        targets = {
            "file": str(canary),
            "folders": [str(folder.resolve()) for folder in hidden],
            "port": listener.getsockname()[1],
            "variable": variable,
        }
        source = copytree(CANARY_BUNDLE, Path(scratch, "source"))
        (source / "targets.json").write_text(json.dumps(targets))
        bundle = unpack(source, "canary", Path(scratch, "bundle"), Limits())
        bundle.folder.chmod(0o777)
        runtime = find_runtime(DEFAULT_RUNTIME)
        launcher = Launcher(
            bundle, runtime, "transcribe", (), Limits(), 1, hidden, is_trusted, may_use_gpu=False
        )
        os.environ[variable] = "canary"
        try:
            with launcher.start() as model:
                return str(model.infer({})[0])
        finally:
            del os.environ[variable]
