"""Reads requirements.txt."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement

from avboard_client.errors import Failure
from avboard_client.texts import read_text

OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
COMMENT_OR_HASH = re.compile(r"(^|\s)#.*|\s--hash[=\s]\S+")
INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--trusted-host")
INDEX_FLAGS = ("--no-index", "--pre", "--prefer-binary")
ARCHIVE_SUFFIXES = (".whl", ".tar.gz", ".zip")


@dataclass
class Wanted:
    named: list[Requirement] = field(default_factory=list)
    # Paths and addresses of source code, whose names show only once they are built.
    sources: list[str] = field(default_factory=list)
    pip_options: list[str] = field(default_factory=list)


def read_requirements(path: Path) -> Wanted:
    wanted = Wanted()
    if path.exists():
        _read(path, wanted, ())
    return wanted


def _read(path: Path, wanted: Wanted, above: tuple[Path, ...]) -> None:
    for line in _lines(path):
        option, value = found.groups() if (found := OPTION.fullmatch(line)) else ("", line)
        if option in ("-r", "--requirement"):
            if (nested := (path.parent / value).resolve()) not in above:
                _read(nested, wanted, (*above, nested))
        elif option in INDEX_OPTIONS:
            wanted.pip_options += [option, value]
        elif option in INDEX_FLAGS:
            wanted.pip_options.append(option)
        elif option not in ("", "-e", "--editable"):
            raise Failure("bad_requirement", f"avb pack does not take {option}, in {path}. Remove that line.")
        elif requirement := _named(value):
            wanted.named.append(requirement)
        elif "/" in value or "\\" in value or value.endswith((".", *ARCHIVE_SUFFIXES)):
            wanted.sources.append(value)
        else:
            detail = f"{line!r}, in {path}, is not a requirement. Write it as in: einops>=0.8"
            raise Failure("bad_requirement", detail)


def _lines(path: Path) -> list[str]:
    text = read_text(path)
    lines = (COMMENT_OR_HASH.sub("", line).strip() for line in re.sub(r"\\\r?\n", " ", text).splitlines())
    return [line for line in lines if line]


def _named(text: str) -> Requirement | None:
    try:
        requirement = Requirement(text)
        if requirement.url or not text.endswith(ARCHIVE_SUFFIXES):
            return requirement
    except InvalidRequirement:
        pass
    if not (wheel := re.search(r"([A-Za-z0-9]\w*)-[^/\\]+\.whl$", unquote(text))):
        return None
    requirement = Requirement(wheel[1])
    requirement.url = text
    return requirement
