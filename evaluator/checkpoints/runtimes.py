"""The Python environments that bundles run in: avboard's own, and those that the operator adds."""

import json
import re
import site
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from shutil import rmtree, which
from typing import Any

from evaluator.cache import cache_root
from evaluator.checkpoints.bundle_settings import DEFAULT_RUNTIME
from evaluator.messages import Refusal, gettext_noop, quote

# Written last, so that it marks a runtime as whole.
DESCRIPTION = "runtime.json"
OLDEST_PYTHON = (3, 8)
DESCRIBE = """
import json, platform, re, sys
from importlib.metadata import distributions
named = [(found.metadata["Name"], found.version) for found in distributions() if found.metadata["Name"]]
packages = {re.sub(r"[-_.]+", "-", name).lower(): version for name, version in reversed(named)}
print(json.dumps({
    "python": platform.python_version(), "machine": platform.machine(), "glibc": platform.libc_ver()[1],
    "packages": dict(sorted(packages.items())), "base": sys.base_prefix,
}))
"""


@dataclass(frozen=True)
class Runtime:
    name: str
    python: Path
    prefixes: tuple[Path, ...]
    # What `pip install --user` filled, if avboard itself is installed that way.
    user_packages: Path | None = None

    def describe(self) -> dict[str, Any]:
        """What `avb pack` needs to know, and no path."""
        return {"name": self.name} | {
            key: value for key, value in _describe(self.python).items() if key != "base"
        }


def runtime_names() -> list[str]:
    return [DEFAULT_RUNTIME, *sorted(path.parent.name for path in _root().glob(f"*/{DESCRIPTION}"))]


def find_runtime(name: str) -> Runtime:
    if name == DEFAULT_RUNTIME:
        own = site.getusersitepackages()
        prefixes = (Path(sys.prefix), Path(sys.base_prefix))
        return Runtime(name, Path(sys.executable), prefixes, Path(own) if own in sys.path else None)
    if name not in runtime_names():
        raise unknown_runtime(name, runtime_names())
    folder = _root() / name
    base = json.loads((folder / DESCRIPTION).read_text())["base"]
    return Runtime(name, folder / "bin/python", (folder, Path(base)))


def unknown_runtime(name: str, names: Sequence[str]) -> Refusal:
    template = gettext_noop(
        "There is no runtime %(name)s here. Use one of: %(names)s. An operator adds one with: "
        "avboard runtime add"
    )
    return Refusal("unknown_runtime", template, name=quote(name), names=", ".join(names))


def add_runtime(name: str, python: str, requirements: Path | None, packages: Sequence[str]) -> Runtime:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,49}", name, re.ASCII) or name in runtime_names():
        template = gettext_noop(
            "The name %(name)s is taken, or is not only letters, digits, dots and hyphens. A runtime never "
            "changes, so choose another name."
        )
        raise Refusal("bad_runtime", template, name=quote(name))
    if not (interpreter := which(python) or which(f"python{python}")):
        template = gettext_noop("There is no Python %(python)s on the PATH. Install it, or give its path.")
        raise Refusal("bad_runtime", template, python=quote(python))
    folder = _root() / name
    wanted = ["numpy", *packages, *(["--requirement", str(requirements)] if requirements else [])]
    is_recent = (
        f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON} and 'Python 3.8 is the oldest that works.')"
    )
    try:
        for command in (
            [interpreter, "-c", is_recent],
            [interpreter, "-m", "venv", "--clear", str(folder)],
            [str(folder / "bin/python"), "-m", "pip", "install", "--disable-pip-version-check", *wanted],
        ):
            subprocess.run(command, check=True, stdout=sys.stderr, umask=0o022)
    except subprocess.CalledProcessError:
        rmtree(folder, ignore_errors=True)
        template = gettext_noop("The runtime could not be built, and nothing was added. The cause is above.")
        raise Refusal("bad_runtime", template) from None
    (folder / DESCRIPTION).write_text(json.dumps(_describe(folder / "bin/python")))
    return find_runtime(name)


def _root() -> Path:
    return cache_root().resolve() / "runtimes"


@cache
def _describe(python: Path) -> dict[str, Any]:
    return dict(json.loads(subprocess.check_output([python, "-c", DESCRIBE], cwd="/")))
