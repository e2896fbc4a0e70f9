"""Gets wheels for the runtime from pip, one package at a time."""

import os
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path
from tempfile import mkdtemp

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from avboard_client.errors import Failure
from avboard_client.progress import Meter
from avboard_client.vendoring.runtime import Runtime

# A second copy would add gigabytes, and would not match the server's drivers.
NEVER_REPLACED = ("torch",)
VERSIONS_TRIED = 10
PIP_LINES_SHOWN = 6


@dataclass(frozen=True)
class Wheel:
    name: str
    version: Version
    path: Path
    requires: tuple[str, ...]


class Wheelhouse:
    def __init__(
        self, runtime: Runtime, pip_options: Sequence[str], bundle: Path, scratch: Path, meter: Meter
    ) -> None:
        self.runtime, self.pip_options, self.bundle, self.scratch = runtime, pip_options, bundle, scratch
        self.meter = meter
        self.fetched: list[Wheel] = []
        self.failures: dict[str, Failure] = {}

    def versions(self, name: str, specifier: SpecifierSet) -> Iterator[Wheel]:
        """Those at hand, then ever older ones, each fetched only when the last will not do."""
        given = [wheel for wheel in self.fetched if wheel.name == name]
        given = [wheel for wheel in given if specifier.contains(wheel.version, prereleases=True)]
        yield from given
        while len(given) < VERSIONS_TRIED:
            request = name + str(specifier & ",".join(f"!={wheel.version}" for wheel in given))
            if request in self.failures:
                return
            try:
                given.append(self._download(request) if given else self.fetch(request))
            except Failure as failure:
                self.failures[request] = failure
                return
            yield given[-1]

    def fetch(self, request: str) -> Wheel:
        try:
            return self._download(request)
        except Failure:
            return self.build(request)

    def build(self, request: str) -> Wheel:
        """Only pure Python is the same here as on the server."""
        remedy = (
            "Check its name and version. If it compiles code, build its wheel on Linux "
            f"{self.runtime.machine} with Python {self.runtime.python} and glibc {self.runtime.glibc} "
            "or older (pip wheel --no-deps), and put the wheel's path in requirements.txt. "
            "Or ask the organizers for a runtime that has it."
        )
        try:
            path = self._pip(request, "wheel", "--wheel-dir")
        except Failure as failure:
            detail = f"pip can neither find nor build {request} for {self.runtime}. {remedy}\n{failure}"
            raise Failure("no_wheel", detail) from None
        if not any(tag.platform == "any" for tag in self.runtime.tags & parse_wheel_filename(path.name)[3]):
            detail = f"{request} has no wheel for {self.runtime}, and is not pure Python. {remedy}"
            raise Failure("no_wheel", detail)
        return self._keep(path)

    def _download(self, request: str) -> Wheel:
        target = ["--only-binary=:all:", "--implementation=cp", f"--python-version={self.runtime.python}"]
        target += [f"--platform={platform}" for platform in self.runtime.platforms]
        return self._keep(self._pip(request, "download", *target, "--dest"))

    def _pip(self, request: str, *arguments: str) -> Path:
        """The last of `arguments` is the option that names the folder for the wheel."""
        self.meter.show_state(f"Fetching {request}")
        folder = Path(mkdtemp(dir=self.scratch))
        # What needs torch to be built compiles against it, so it would be refused after the download.
        unbuildable = self.scratch / "build-constraints.txt"
        unbuildable.write_text("".join(f"{name}<0\n" for name in NEVER_REPLACED))
        options = [
            "--no-deps",
            "--no-input",
            "--use-pep517",
            "--disable-pip-version-check",
            *self.pip_options,
        ]
        done = subprocess.run(
            # Isolated, or the bundle's own modules could stand in for those that pip imports.
            [sys.executable, "-I", "-m", "pip", *arguments, folder, *options, "--", request],
            cwd=self.bundle,
            env=os.environ | {"PIP_BUILD_CONSTRAINT": unbuildable.as_uri()},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode or not (wheel := next(folder.glob("*.whl"), None)):
            lines = done.stderr.strip().splitlines()[-PIP_LINES_SHOWN:]
            raise Failure("no_wheel", "\n".join(f"  pip: {line}" for line in lines))
        return wheel

    def _keep(self, path: Path) -> Wheel:
        name, version, *_ = parse_wheel_filename(path.name)
        with zipfile.ZipFile(path) as archive:
            info = next(top for top in zipfile.Path(archive).iterdir() if top.name.endswith(".dist-info"))
            metadata = PathDistribution(info).metadata
        python = ",".join(metadata.get_all("Requires-Python", []))
        if not SpecifierSet(python).contains(self.runtime.python):
            detail = (
                f"{name} {version} needs Python {python}, unlike {self.runtime}. Pin a version that fits."
            )
            raise Failure("no_wheel", detail)
        self.fetched.append(Wheel(name, version, path, tuple(metadata.get_all("Requires-Dist", []))))
        return self.fetched[-1]
