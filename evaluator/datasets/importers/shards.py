"""RealSSA as WebDataset shards: tars in which the members `<id>.<kind>` make up a clip."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from evaluator.datasets.importers.draft import Draft
from evaluator.datasets.importers.scenes import Scenes, listing, parse_json
from evaluator.datasets.inspecting import LARGEST_FILE_MB
from evaluator.limits import MEGABYTE, Limits
from evaluator.messages import Refusal, quote
from evaluator.protocols.base import Stage
from evaluator.readers import archives
from evaluator.readers.archives import Member
from evaluator.readers.text import decode

UNPACKING = Stage("unpack", "Reading the shards", ())
READ_ROLES = ("text", "metadata")
ROLES = ("mixture", "target", "enrollment", "video", "face", *READ_ROLES)
LARGEST_READ_MB = 1
MEMBERS_PREVIEWED = 500


class OverBudget(Refusal):
    """Ends the reading of all shards."""


@dataclass
class Budget:
    left: int
    what: str
    variable: str

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0:
            template = "The shards hold too %(what)s. If they should, raise AVBOARD_MAX_%(variable)s."
            raise OverBudget("too_large", template, what=self.what, variable=self.variable)


class ShardReader:
    def __init__(self, draft: Draft, members: Mapping[str, str], scenes: Scenes, limits: Limits) -> None:
        """`members` gives the kind of member that plays each role."""
        self.draft, self.scenes, self.limits = draft, scenes, limits
        self.kinds = {role: kind.lstrip("*.").lower() for role, kind in members.items()}
        self.files = Budget(limits.archive_files, "many files", "ARCHIVE_FILES")
        self.written = Budget(limits.unpacked_mb * MEGABYTE, "much media", "UNPACKED_MB")
        self.held = Budget(limits.transcript_mb * MEGABYTE, "much text", "TRANSCRIPT_MB")

    def read(self, shards: Sequence[Path]) -> None:
        self._check_mapping(shards)
        self.draft.progress.start(UNPACKING, len(shards))
        for shard in shards:
            try:
                self._read_shard(shard)
            except OverBudget:
                raise
            except Refusal as refusal:
                self.draft.fault(shard, str(refusal))
            self.draft.progress.advance(1)

    def _check_mapping(self, shards: Sequence[Path]) -> None:
        """Against the first members, before gigabytes are unpacked."""
        found: dict[str, None] = {}
        for shard in shards:
            with suppress(Refusal):  # Reported when the shard is read.
                for member in islice(_members(shard, self.limits), MEMBERS_PREVIEWED):
                    found[_id_and_kind(member)[1]] = None
            if found:
                break
        else:
            return
        causes = [f"There is no role {quote(role)}." for role in self.kinds if role not in ROLES]
        causes += [f"No member ends in {quote(kind)}." for kind in self.kinds.values() if kind not in found]
        if "mixture" not in self.kinds:
            causes.append("The mixture is not mapped.")
        if len(set(self.kinds.values())) < len(self.kinds):
            causes.append("One member has two roles.")
        if causes:
            raise Refusal(
                "bad_mapping",
                "%(causes)s\nAfter each clip's id and a dot, the members' names end in: %(found)s\n"
                "Map them with --member ROLE=ENDING, for the mixture and any of: %(roles)s.",
                causes=" ".join(causes),
                found=listing(list(found)),
                roles=", ".join(ROLES[1:]),
            )

    def _read_shard(self, shard: Path) -> None:
        roles = {kind: role for role, kind in self.kinds.items()}
        clips: dict[str, dict[str, dict[str, Any]]] = {}
        for member in _members(shard, self.limits):
            self.files.spend(1)
            id_, kind = _id_and_kind(member)
            clip = clips.setdefault(id_, {})
            clip[kind] = self._take(roles[kind], member, f"{shard}: {member.path}") if kind in roles else {}
        strays = []
        for id_, clip in clips.items():
            if roles.keys().isdisjoint(clip):
                strays.append(id_)
                continue
            if lacking := [kind for kind in roles if kind not in clip]:
                self.draft.fault(
                    shard, f"{quote(id_)} lacks {listing(lacking)}. It has: {listing(list(clip))}"
                )
            # In reverse, so that a text member outranks a text in the metadata.
            parts = [clip.get(self.kinds[role], {}) for role in reversed(ROLES) if role in self.kinds]
            self.draft.add(id_, str(shard), **{name: value for part in parts for name, value in part.items()})
        self.draft.left_out(f"{shard}: ids with no mapped member", strays)

    def _take(self, role: str, member: Member, place: str) -> dict[str, Any]:
        """The fields that the member gives."""
        if member.size > (most := LARGEST_READ_MB if role in READ_ROLES else LARGEST_FILE_MB) * MEGABYTE:
            self.draft.fault(place, f"it is over {most:,} MB, which is too large for a clip's {role}.")
            return {}
        if role not in READ_ROLES:
            self.written.spend(member.size)
            with (path := self.draft.scratch_file(place, member.path)).open("wb") as file:
                file.writelines(member.blocks())
            return {role: path}
        data, fields = member.read(), {}
        with self.draft.faults.gathered():
            text = decode(data, place).text
            if role == "text":
                fields = {"text": " ".join(text.split())}
            else:
                fields = self.scenes.fields(self.draft, parse_json(text, place), place)
        self.held.spend(sum(len(str(value)) for value in fields.values()))
        return fields


def _id_and_kind(member: Member) -> tuple[str, str]:
    """As WebDataset has it: the kind is all after the first dot of the file's name."""
    folder, slash, name = member.path.rpartition("/")
    stem, _, kind = name.partition(".")
    return folder + slash + stem, kind.lower()


def _members(shard: Path, limits: Limits) -> Iterator[Member]:
    try:
        raw = shard.open("rb")
    except OSError as error:
        raise archives.cannot_read(error, shard) from None
    with raw, archives.refusing_damage(shard.name):
        file = archives.decompressed(raw) or raw
        yield from archives.screened(archives.tar_members(file, shard.name), shard.name, limits)
