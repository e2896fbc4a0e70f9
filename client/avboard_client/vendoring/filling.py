"""Unpacks wheels into packages/, in the place of those that the last run put there."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import ZipFile

from avboard_client.bundles import is_litter
from avboard_client.errors import Failure
from avboard_client.progress import Meter
from avboard_client.vendoring.requirements import read_requirements
from avboard_client.vendoring.resolving import resolve
from avboard_client.vendoring.runtime import Runtime
from avboard_client.vendoring.wheels import Wheel, Wheelhouse

# Lists what was put in packages/, so that what a person put there is never removed.
LEDGER = ".avb-pack"
BUILT_AGAINST_TORCH = ("torchaudio", "torchcodec", "torchvision")
DATA_FOLDER = re.compile(r"[^/]+\.data/(purelib/|platlib/)?")


class Filled(NamedTuple):
    packed: dict[str, str]
    in_runtime: dict[str, str]
    notices: list[str]


def fill_packages(bundle: Path, get_runtime: Callable[[], Runtime]) -> Filled:
    wanted = read_requirements(bundle / "requirements.txt")
    if not wanted.named and not wanted.sources:
        _replace(bundle / "packages", [])
        return Filled({}, {}, [])
    runtime = get_runtime()
    with TemporaryDirectory() as scratch, Meter("Fetching packages") as meter:
        wheels, supplied = resolve(
            wanted, Wheelhouse(runtime, wanted.pip_options, bundle, Path(scratch), meter)
        )
        (unpacked := Path(scratch, "packages")).mkdir()
        notices = [notice for wheel in wheels for notice in _unpack(wheel, unpacked)]
        _replace(bundle / "packages", sorted(unpacked.iterdir()))
    notices += [notice for wheel in wheels for notice in _risks(wheel, runtime)]
    packed = {wheel.name: str(wheel.version) for wheel in wheels}
    return Filled(packed, {name: runtime.packages[name] for name in supplied}, notices)


def _risks(wheel: Wheel, runtime: Runtime) -> Iterator[str]:
    if installed := runtime.packages.get(wheel.name):
        yield (
            f"{wheel.name} {wheel.version} takes the place of the runtime's {installed}, "
            "for the runtime's own packages too."
        )
    build = runtime.packages.get("torch", "").partition("+")[2]
    if wheel.name in BUILT_AGAINST_TORCH and build and wheel.version.local != build:
        yield (
            f"{wheel.name} {wheel.version} may fail to import, as it is not built for the runtime's torch "
            f"{runtime.packages['torch']}. Add this line to requirements.txt: "
            f"--extra-index-url https://download.pytorch.org/whl/{build}"
        )


def _unpack(wheel: Wheel, folder: Path) -> list[str]:
    """Gives notices. `pip install` would write this machine's paths into scripts and records."""
    hidden_libraries = []
    with ZipFile(wheel.path) as archive:
        for entry in archive.infolist():
            if data := DATA_FOLDER.match(entry.filename):
                entry.filename = entry.filename[data.end() :] if data[1] else ""
            if not entry.filename or entry.is_dir():
                continue
            if not any(map(is_litter, entry.filename.split("/"))):
                archive.extract(entry, folder)
            elif re.search(r"\.so(\.|$)", entry.filename):
                hidden_libraries.append(entry.filename)
    return [
        f"{wheel.name} may fail to import: a bundle has no hidden files, such as {name}. Try a newer version."
        for name in hidden_libraries[:1]
    ]


def _replace(packages: Path, entries: Sequence[Path]) -> None:
    ledger = packages / LEDGER
    ours = ledger.read_text("utf-8").splitlines() if ledger.exists() else []
    present = {path.name: path for path in packages.glob("*")}
    if taken := [entry.name for entry in entries if entry.name in present and entry.name not in ours]:
        detail = f"{packages} has {', '.join(taken)}, which avb pack did not put there. Move or remove that."
        raise Failure("exists", detail)
    for path in (present[name] for name in ours if name in present):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if entries or ours:
        packages.mkdir(exist_ok=True)
        ledger.write_text("".join(f"{entry.name}\n" for entry in entries), "utf-8")
    for entry in entries:
        shutil.move(entry, packages / entry.name)
