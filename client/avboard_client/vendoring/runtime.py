"""The environment in which the server runs a bundle."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.version import Version

from avboard_client.errors import Failure
from avboard_client.server import Server
from avboard_client.texts import read_toml

OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Runtime:
    name: str
    python: str
    machine: str
    glibc: str
    packages: dict[str, str]

    def __str__(self) -> str:
        return f'the runtime "{self.name}" (Python {self.python}, Linux {self.machine})'

    @property
    def platforms(self) -> list[str]:
        """Best first. pip does not work out the older ones by itself."""
        names = []
        for minor in range(Version(self.glibc).minor if self.glibc else 0, 4, -1):
            names += [f"manylinux_2_{minor}", *([OLD_MANYLINUX[minor]] if minor in OLD_MANYLINUX else [])]
        return [f"{name}_{self.machine}" for name in (*names, "linux")]

    @property
    def tags(self) -> set[Tag]:
        major, minor = python = Version(self.python).release[:2]
        abi = f"cp{major}{minor}"
        return {*cpython_tags(python, [abi], self.platforms), *compatible_tags(python, abi, self.platforms)}

    def needs(self, requirement: Requirement, extra: str = "") -> bool:
        """pip would judge a marker by the machine that it runs on, whatever `--platform` says."""
        environment = {
            "extra": extra,
            "implementation_name": "cpython",
            "implementation_version": self.python,
            "os_name": "posix",
            "platform_machine": self.machine,
            "platform_python_implementation": "CPython",
            "platform_system": "Linux",
            "python_full_version": self.python,
            "python_version": ".".join(self.python.split(".")[:2]),
            "sys_platform": "linux",
        }
        return requirement.marker is None or requirement.marker.evaluate(environment)


def runtime_for(folder: Path, server: Server, challenge: str | None, slug: str | None) -> Runtime:
    """The track need not be named, unless tracks have different runtimes of the bundle's name."""
    name = _name_in(folder / "bundle.toml")
    offers = {track: server.runtimes(*track) for track in _bundle_tracks(server, challenge, slug)}
    fitting = {track: each for track, offered in offers.items() for each in offered if each["name"] == name}
    if not fitting:
        names = dict.fromkeys(each["name"] for offered in offers.values() for each in offered)
        detail = f'There is no runtime "{name}". Name one in bundle.toml: {", ".join(names) or "none"}.'
        raise Failure("unknown_runtime", detail)
    found, *others = fitting.values()
    if any(other != found for other in others):
        raise _which_track(fitting)
    return Runtime(name, found["python"], found["machine"], found["glibc"], found["packages"])


def _name_in(settings: Path) -> str:
    return str((read_toml(settings) if settings.exists() else {}).get("runtime", "default"))


def _bundle_tracks(server: Server, challenge: str | None, slug: str | None) -> list[tuple[str, str]]:
    takers = [
        (found["slug"], track["slug"])
        for found in server.challenges(challenge)
        for track in found["tracks"]
        if track["takes_bundles"]
    ]
    if not takers:
        raise Failure("no_bundles", f"No track of {challenge or server.url} takes bundles.")
    if not (chosen := [taker for taker in takers if slug in (None, taker[1])]):
        raise _which_track(takers)
    return chosen


def _which_track(tracks: Iterable[tuple[str, str]]) -> Failure:
    options = "".join(f"\n  --challenge {challenge} --track {track}" for challenge, track in tracks)
    return Failure("which_track", f"Say which track the bundle is for. These take bundles:{options}")
