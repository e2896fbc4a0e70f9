"""A challenge's definition as it is kept: with hashes for paths, so that the desk can apply it again."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.utils.translation import gettext_noop

from evaluator.messages import Refusal
from leaderboard.challenges.preparation import PreparedTrack
from leaderboard.challenges.sources import STORED
from leaderboard.challenges.specification import ChallengeSpecification

Values = dict[str, Any]

LONGEST_VALUE_SHOWN = 80


def with_slug(values: Values, slug: str) -> Values:
    if values.get("slug", slug) != slug:
        raise Refusal("slug_changed", gettext_noop("The slug must stay %(slug)s."), slug=slug)
    return values | {"slug": slug}


def as_stored(specification: ChallengeSpecification, tracks: Sequence[PreparedTrack]) -> Values:
    values = specification.model_dump(mode="json", exclude_defaults=True)
    values["rounds"] = [
        round_.model_dump(mode="json", exclude_defaults=True) for round_ in specification.rounds
    ]
    for table, track in zip(values["tracks"], tracks, strict=True):
        table |= {"test_set": STORED + track.test_set.sha256, "test_set_name": track.test_set.name}
        table |= {"judges": track.judges} if track.judges else {}
        if track.bundle_rules and (architectures := track.bundle_rules.architectures):
            table["bundles"]["architectures"] = {
                name: STORED + sha256 for name, sha256 in architectures.items()
            }
        for round_ in (round_ for round_ in values["rounds"] if table["slug"] in round_.get("tracks", ())):
            own = track.by_round[round_["slug"]].test_set
            round_["tracks"][table["slug"]] = {"test_set": STORED + own.sha256, "test_set_name": own.name}
    return values


def differences(before: Any, after: Any, place: str = "") -> Iterator[str]:
    """Each changed key, with its new value where that is short. A plus was added, and a minus taken out."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key), after.get(key), f"{place}.{key}".lstrip("."))
    elif before == after:
        return
    elif place in ("tracks", "rounds", "pages"):
        yield from list(differences(_by_slug(before), _by_slug(after), place)) or [place]
    elif after is None and isinstance(before, bool):
        yield f"{place} = {not before}"
    elif after is None:
        yield f"− {place}"
    elif not isinstance(after, dict) and len(str(after)) <= LONGEST_VALUE_SHOWN:
        yield f"{place} = {after}"
    else:
        yield f"+ {place}" if before is None else place


def _by_slug(tables: list[Values] | None) -> dict[str, Values]:
    return {table["slug"]: table for table in tables or ()}
