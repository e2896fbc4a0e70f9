"""The challenge file: its keys, their defaults, and what makes one invalid."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from django.utils.translation import gettext_noop
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    PlainValidator,
    StringConstraints,
    TypeAdapter,
)

from evaluator.messages import Message, Refusal, message, quote
from evaluator.readers.toml import Table, invalid, read_toml
from leaderboard.challenges.bundle_rules import BundleTerms, Count, Slug
from leaderboard.texts import LANGUAGES, Text

LONG_AGO = datetime.min.replace(tzinfo=UTC)


def _zoned_time(value: Any) -> datetime:
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)
        if moment.tzinfo:
            return moment.astimezone(UTC)
    except (OverflowError, TypeError, ValueError):
        pass
    raise invalid("not a time with a zone", "zoned_time")


def _text_up_to(longest: int) -> Callable[[Any], Text]:
    one = TypeAdapter(
        Annotated[str, StringConstraints(strip_whitespace=True, max_length=longest)],
        config=Table.model_config,
    )

    def read(value: Any) -> Text:
        if not isinstance(value, dict):
            return str(one.validate_python(value))
        texts = {str(language).lower()[:2]: one.validate_python(text) for language, text in value.items()}
        if len(texts) < len(value) or not set(texts).issubset(LANGUAGES):
            raise invalid("not a text for each language", "languages")
        return {language: text for language, text in texts.items() if text} or ""

    return read


Title = Annotated[Text, PlainValidator(_text_up_to(200))]
Markdown = Annotated[Text, PlainValidator(_text_up_to(100_000))]
ZonedTime = Annotated[datetime, BeforeValidator(_zoned_time)]
GroupName = Annotated[str, BeforeValidator(lambda v: ",".join(map(str, v)) if isinstance(v, list) else v)]


class TestSetChoice(Table):
    test_set: Annotated[str, Field(min_length=1)]
    test_set_name: Annotated[str, Field(max_length=200)] = ""


class TrackSpecification(TestSetChoice):
    slug: Slug
    protocol: str
    title: Title = ""
    description: Markdown = ""
    inputs: list[Literal["audio", "mixture", "video", "face"]] | None = None
    groups: list[GroupName] | None = None
    bins: dict[str, Annotated[list[FiniteFloat], Field(min_length=1)]] = {}
    min_group_size: Count = 5
    references_obtainable: bool = False
    references_visible: bool = False
    reported: bool = False
    shares_inputs: bool = True
    keep_files_days: Count | None = None
    judges: dict[Literal["asr", "speaker", "nisqa", "syncnet"], str] = {}
    accepts: Annotated[list[Literal["outputs", "bundles"]], Field(min_length=1)] | None = None
    bundles: BundleTerms | None = None


class RoundSpecification(Table):
    slug: Slug
    title: Title = ""
    opens: ZonedTime | None = None
    closes: ZonedTime | None = None
    submissions_per_day: Count = 5
    submissions_per_round: Count | None = None
    compute_minutes: Count | None = None
    final_entries: Count = 1
    blind: bool = False
    revealed: bool = False
    metrics: list[str] | None = None
    slow_judges: Literal["all", "best"] = "all"
    tracks: dict[str, TestSetChoice] = {}


class PageSpecification(Table):
    slug: Annotated[Slug, AfterValidator(str.lower)]
    title: Title = ""
    text: Markdown = ""
    file: Title = ""


class ChallengeSpecification(Table):
    slug: Slug
    title: Title = ""
    description: Markdown = ""
    demo: bool = False
    draft: bool = False
    approval: bool = False
    max_team_size: Count | None = None
    pages: list[PageSpecification] = []
    organizers: list[str] = []
    tracks: Annotated[list[TrackSpecification], Field(min_length=1)]
    rounds: Annotated[list[RoundSpecification], Field(min_length=1)] = [RoundSpecification(slug="main")]


def read_specification(path: Path) -> ChallengeSpecification:
    return check_specification(read_toml(path, str(path), ChallengeSpecification, fault_at))


def check_specification(specification: ChallengeSpecification) -> ChallengeSpecification:
    _check_slugs("pages", [page.slug for page in specification.pages])
    _check_slugs("tracks", [track.slug for track in specification.tracks])
    _check_slugs("rounds", [round_.slug for round_ in specification.rounds])
    _check_rounds(specification)
    for track in (track for track in specification.tracks if track.reported and specification.demo):
        template = gettext_noop("Published results never stand beside demo scores. Remove this key.")
        raise fault_at(f"tracks.{track.slug}.reported", message("reported_in_demo", template))
    return specification


def fault_at(place: str, fault: Message) -> Refusal:
    template = gettext_noop("In the challenge, %(place)s: %(fault)s")
    return Refusal("challenge_fault", template, place=place, fault=fault)


def _check_slugs(place: str, slugs: list[str]) -> None:
    for slug in (slug for slug, uses in Counter(slugs).items() if uses > 1):
        template = gettext_noop("The slug %(slug)s is used more than once. Give each its own.")
        raise fault_at(place, message("repeated_slug", template, slug=quote(slug)))


def _check_rounds(specification: ChallengeSpecification) -> None:
    for round_ in specification.rounds:
        if round_.opens and round_.closes and round_.closes <= round_.opens:
            template = gettext_noop('"closes" is not after "opens". Correct one of them.')
            raise fault_at(f"rounds.{round_.slug}", message("empty_round", template))
        for slug in round_.tracks.keys() - {track.slug for track in specification.tracks}:
            template = gettext_noop("There is no track with this slug. Use one from [[tracks]].")
            raise fault_at(f"rounds.{round_.slug}.tracks.{slug}", message("unknown_track", template))

    for earlier, later in pairwise(sorted(specification.rounds, key=lambda round_: round_.opens or LONG_AGO)):
        if earlier.closes is None or later.opens is None or later.opens < earlier.closes:
            template = gettext_noop(
                "It overlaps %(round)s. Close each round by the time that the next opens."
            )
            raise fault_at(f"rounds.{later.slug}", message("overlap", template, round=quote(earlier.slug)))
