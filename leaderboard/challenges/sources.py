"""Finds what a definition names: on the server's disk for its operator, in storage for an organizer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.utils.translation import gettext_noop

from evaluator.checkpoints.bundles import Bundle, unpack, weights_place
from evaluator.judges.store import is_fetched_by_name
from evaluator.limits import MEGABYTE
from evaluator.messages import Refusal, quote, quote_first
from evaluator.protocols import AnyProtocol
from evaluator.readers.archives import cannot_read
from evaluator.readers.manifest import manifest_path, read_test_set
from evaluator.readers.text import decode
from evaluator.testset import TestSet
from leaderboard.accounts.models import User
from leaderboard.challenges.architectures import architecture_path, freeze_architecture
from leaderboard.challenges.models import Asset, AssetKind, Board, Challenge, FrozenTestSet
from leaderboard.challenges.testsets import freeze, name_frozen, read_frozen
from leaderboard.files.scratch import temporary_folder

STORED = "sha256:"


@dataclass(frozen=True)
class Sources:
    """With a folder, the operator's: any path, and anything in storage."""

    folder: Path | None = None
    organizer: User | None = None
    # What it uses already, its organizers may go on using.
    challenge: Challenge | None = None

    def read_test_set(self, location: str, required: Sequence[str]) -> TestSet:
        if sha256 := self._stored(AssetKind.TEST_SET, location):
            return read_frozen(sha256, required, self._name_of(location, sha256))
        return read_test_set(self._path(location), required)

    def freeze_test_set(self, location: str, test_set: TestSet, name: str) -> FrozenTestSet:
        if sha256 := self._stored(AssetKind.TEST_SET, location):
            return name_frozen(sha256, test_set, name or self._name_of(location, sha256))
        path = self._path(location).resolve()
        return name_frozen(freeze(test_set), test_set, name or manifest_path(path).parent.name[:200])

    def is_scored_against(self, location: str, protocol: AnyProtocol) -> bool:
        """Then its references were checked once, which for audio opens every file."""
        return Board.objects.filter(
            test_set__sha256=self._stored(AssetKind.TEST_SET, location) or "",
            track__protocol_name=protocol.name,
            protocol_version=protocol.version,
        ).exists()

    def freeze_architecture(self, location: str) -> tuple[str, str]:
        """Its hash, and its runtime."""
        sha256 = self._stored(AssetKind.ARCHITECTURE, location)
        with temporary_folder() as scratch:
            path = architecture_path(sha256, scratch) if sha256 else self._path(location)
            try:
                bundle: Bundle = unpack(path, path.name, scratch / "bundle", settings.LIMITS)
            except OSError as error:
                raise cannot_read(error, path) from None
            weights_place(bundle)
            return sha256 or freeze_architecture(bundle), bundle.settings.runtime

    def judge(self, kind: str, name: str) -> str:
        if self.folder:
            return str((self.folder / name).resolve()) if name and (self.folder / name).exists() else name
        tracks = self.challenge.definition.values["tracks"] if self.challenge else []
        if (
            name
            and not is_fetched_by_name(kind, name)
            and all(t.get("judges", {}).get(kind) != name for t in tracks)
        ):
            raise _needs_the_operator(name)
        return name

    def read_text(self, location: str) -> str:
        try:
            with (path := self._path(location)).open("rb") as file:
                return decode(file.read(MEGABYTE), location).text
        except OSError as error:
            raise cannot_read(error, path) from None

    def choices(self, kind: AssetKind) -> dict[str, str]:
        """The name of each thing in storage that may be used, by its hash.

        Hashes are public, so one grants nothing.
        """
        owned = (
            Asset.objects.filter(kind=kind)
            if self.folder
            else Asset.objects.filter(kind=kind, owner=self.organizer)
        )
        used: list[tuple[str, str]] = []
        for track in self.challenge.tracks.all() if self.challenge else ():
            if kind == AssetKind.TEST_SET:
                used += [
                    (track.test_set.sha256, track.test_set.name),
                    *track.boards.values_list("test_set__sha256", "test_set__name"),
                ]
            elif track.stored_rules:
                used += [(sha256, name) for name, sha256 in track.rules.architectures.items()]
        return dict([*used, *owned.order_by("id").values_list("sha256", "name")])

    def _stored(self, kind: AssetKind, location: str) -> str | None:
        is_hash = bool(re.fullmatch(STORED + "[0-9a-f]{64}", location))
        if self.folder:
            return location.removeprefix(STORED) if is_hash else None
        choices = self.choices(kind)
        if is_hash and location.removeprefix(STORED) in choices:
            return location.removeprefix(STORED)
        if (
            latest := Asset.objects.filter(kind=kind, owner=self.organizer, name=location)
            .order_by("id")
            .last()
        ):
            return latest.sha256
        template = gettext_noop(
            "You have uploaded nothing called %(name)s. Upload it first, or use one of: %(names)s."
        )
        raise Refusal(
            "unknown_asset",
            template,
            name=quote(location),
            names=quote_first(dict.fromkeys(choices.values())) or "–",
        )

    def _name_of(self, location: str, sha256: str) -> str:
        return (
            self.choices(AssetKind.TEST_SET).get(sha256, sha256[:12])
            if location.startswith(STORED)
            else location
        )

    def _path(self, location: str) -> Path:
        if self.folder is None:
            raise _needs_the_operator(location)
        return self.folder / location


def _needs_the_operator(name: str) -> Refusal:
    template = gettext_noop(
        "%(name)s would be a file on the server, which only `avboard challenge apply` can name."
    )
    return Refusal("path_not_allowed", template, name=quote(name))
