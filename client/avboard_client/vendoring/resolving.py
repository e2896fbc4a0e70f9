"""Chooses versions. pip's own resolver can neither count the runtime's packages as installed, nor judge
markers for another machine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver

from avboard_client.errors import Failure
from avboard_client.vendoring.requirements import Wanted
from avboard_client.vendoring.wheels import NEVER_REPLACED, Wheel, Wheelhouse

MOST_ROUNDS = 2000
# A package's name, and one of its extras or "".
Key = tuple[str, str]


@dataclass(frozen=True)
class Need:
    key: Key
    specifier: SpecifierSet
    url: str | None = None


@dataclass(frozen=True)
class Choice:
    key: Key
    version: Version
    wheel: Wheel | None  # None where the runtime has it.


def resolve(wanted: Wanted, house: Wheelhouse) -> tuple[list[Wheel], list[str]]:
    """The wheels to pack, and the names of the packages that the runtime supplies."""
    provider = _Provider(house)
    needs = [need for named in wanted.named if house.runtime.needs(named) for need in _needs(named)]
    for source in wanted.sources:
        wheel = provider.by_url[source] = house.build(source)
        needs.append(Need((wheel.name, ""), SpecifierSet(), source))
    try:
        chosen = Resolver(provider, BaseReporter()).resolve(needs, max_rounds=MOST_ROUNDS).mapping
    except ResolutionImpossible as error:
        raise _explained(error.causes, house) from None
    except ResolutionTooDeep:
        raise Failure("conflict", "No versions were found that fit. Pin more in requirements.txt.") from None
    packages = [choice for (_, extra), choice in sorted(chosen.items()) if not extra]
    return [c.wheel for c in packages if c.wheel], [c.key[0] for c in packages if not c.wheel]


def _needs(requirement: Requirement) -> list[Need]:
    name, specifier, url = canonicalize_name(requirement.name), requirement.specifier, requirement.url
    return [Need((name, extra), specifier, url) for extra in ("", *sorted(requirement.extras))]


class _Provider(AbstractProvider[Need, Choice, Key]):
    def __init__(self, house: Wheelhouse) -> None:
        self.house, self.runtime = house, house.runtime
        self.by_url: dict[str, Wheel] = {}

    def identify(self, requirement_or_candidate: Need | Choice) -> Key:
        return requirement_or_candidate.key

    def get_preference(self, identifier: Key, *args: Any, **kwargs: Any) -> Key:
        return identifier

    def find_matches(
        self,
        identifier: Key,
        requirements: Mapping[Key, Iterator[Need]],
        incompatibilities: Mapping[Key, Iterator[Choice]],
    ) -> Callable[[], Iterator[Choice]]:
        needs, ruled_out = list(requirements[identifier]), set(incompatibilities[identifier])
        return lambda: (
            choice
            for choice in self._choices(identifier, needs)
            if choice not in ruled_out and all(self.is_satisfied_by(need, choice) for need in needs)
        )

    def is_satisfied_by(self, requirement: Need, candidate: Choice) -> bool:
        specifier = requirement.specifier
        if self._is_fixed(candidate.key[0]):
            # Whichever build of the version is asked for, such as 2.13.0+cu130, the runtime's will do.
            specifier = SpecifierSet(",".join(str(part).partition("+")[0] for part in specifier))
        elif requirement.url and candidate.wheel != self._at(requirement.url):
            return False
        return specifier.contains(candidate.version, prereleases=True)

    def get_dependencies(self, candidate: Choice) -> list[Need]:
        (name, extra), wheel = candidate.key, candidate.wheel
        needs = [Need((name, ""), SpecifierSet(f"=={candidate.version}"))] if extra else []
        if extra and not wheel and not self._is_fixed(name):
            # The runtime has the package, but only its wheel tells what an extra adds.
            wheel = self.house.fetch(f"{name}=={candidate.version.public}")
        for requirement in map(Requirement, wheel.requires if wheel else ()):
            is_for_the_package = self.runtime.needs(requirement)
            if self.runtime.needs(requirement, extra) and not (extra and is_for_the_package):
                needs += _needs(requirement)
        return needs

    def _choices(self, key: Key, needs: Sequence[Need]) -> Iterator[Choice]:
        name = key[0]
        if installed := self._installed(name):
            yield Choice(key, installed, None)
        if self._is_fixed(name):
            return
        wheels: Iterable[Wheel] = [self._at(need.url) for need in needs if need.url]
        for wheel in wheels or self.house.versions(name, reduce(and_, (need.specifier for need in needs))):
            yield Choice(key, wheel.version, wheel)

    def _installed(self, name: str) -> Version | None:
        try:
            return Version(self.runtime.packages[name])
        except (KeyError, InvalidVersion):
            return None

    def _is_fixed(self, name: str) -> bool:
        return name in NEVER_REPLACED and name in self.runtime.packages

    def _at(self, url: str) -> Wheel:
        if url not in self.by_url:
            self.by_url[url] = self.house.fetch(url) if url.endswith(".whl") else self.house.build(url)
        return self.by_url[url]


def _explained(causes: Iterable[tuple[Need, Choice | None]], house: Wheelhouse) -> Failure:
    names, lines = set(), []
    for need, parent in causes:
        asker = f"{parent.key[0]} {parent.version}" if parent else "requirements.txt"
        names.add(need.key[0])
        lines.append(f"  {asker} needs {need.key[0]}{need.specifier}")
        if failure := house.failures.get(f"{need.key[0]}{need.specifier}"):
            return Failure(failure.code, f"{lines[-1].strip()}. {failure}")
    for name in names.intersection(NEVER_REPLACED, house.runtime.packages):
        lines.append(
            f"  the runtime has {name} {house.runtime.packages[name]}, which a bundle cannot replace"
        )
    remedy = "Loosen the versions in requirements.txt, or name another runtime in bundle.toml."
    return Failure(
        "conflict", "\n".join(["These versions do not fit together:", *dict.fromkeys(lines), remedy])
    )
