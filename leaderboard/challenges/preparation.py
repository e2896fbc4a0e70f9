"""Checks each track against its test sets and judges, and copies the test sets into storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from django.utils.translation import gettext_noop

from evaluator.datasets.requirements import needed_fields, require_no_reference_as_input, require_public_split
from evaluator.groups import Grouping, usual_bins, usual_groups
from evaluator.messages import Refusal, quote
from evaluator.plan import Plan, make_plan
from evaluator.protocols import AnyProtocol, get_protocol
from evaluator.readers.toml import validate
from evaluator.testset import RANKED_SPLITS, TestSet
from leaderboard.boards.selection import RESERVED_PARAMETERS
from leaderboard.challenges.bundle_preparation import prepare_bundle_rules
from leaderboard.challenges.bundle_rules import BundleRules
from leaderboard.challenges.models import FrozenTestSet
from leaderboard.challenges.sources import Sources
from leaderboard.challenges.specification import (
    ChallengeSpecification,
    PageSpecification,
    RoundSpecification,
    TestSetChoice,
    TrackSpecification,
    fault_at,
)
from leaderboard.refusals import Unavailable


@dataclass(frozen=True)
class PreparedBoard:
    test_set: FrozenTestSet
    plan: Plan


@dataclass(frozen=True)
class PreparedTrack:
    specification: TrackSpecification
    protocol: AnyProtocol
    groups: list[str]
    bins: dict[str, list[float]]
    test_set: FrozenTestSet
    by_round: dict[str, PreparedBoard]
    bundle_rules: BundleRules | None
    inputs: list[str]
    judges: dict[str, str]


@contextmanager
def faults_at(place: str) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except Refusal as refusal:
        raise fault_at(place, refusal.message) from None


def prepare_tracks(challenge: ChallengeSpecification, sources: Sources) -> list[PreparedTrack]:
    tracks = [_prepare_track(track, challenge, sources) for track in challenge.tracks]
    known = {metric.key for track in tracks for metric in track.protocol.metrics}
    for round_ in challenge.rounds:
        with faults_at(f"rounds.{round_.slug}.metrics"):
            for key in set(round_.metrics or ()) - known:
                template = gettext_noop("No track has the metric %(key)s. Use any of: %(keys)s.")
                raise Refusal("unknown_metric", template, key=quote(key), keys=", ".join(sorted(known)))
    return tracks


def _prepare_track(
    track: TrackSpecification, challenge: ChallengeSpecification, sources: Sources
) -> PreparedTrack:
    place = f"tracks.{track.slug}"
    with faults_at(f"{place}.judges"):
        judges = {str(kind): sources.judge(kind, name) for kind, name in track.judges.items()}

    @cache
    def read(location: str) -> TestSet:
        return sources.read_test_set(location, needed_fields(protocol))

    @cache
    def check_and_freeze(location: str, name: str) -> FrozenTestSet:
        if not sources.is_scored_against(location, protocol):
            _check_references(read(location), protocol)
        _check_groupings(read(location), [Grouping.named(group, bins) for group in groups])
        require_no_reference_as_input(read(location), inputs)
        return sources.freeze_test_set(location, read(location), name)

    def prepare_board(choice: TestSetChoice, round_: RoundSpecification) -> PreparedBoard:
        test_set = check_and_freeze(choice.test_set, choice.test_set_name)
        return PreparedBoard(
            test_set, _plan(protocol, read(choice.test_set).only(*RANKED_SPLITS), round_, judges)
        )

    with faults_at(place):
        protocol = get_protocol(track.protocol)
        inputs = list(protocol.inputs if track.inputs is None else dict.fromkeys(track.inputs))
        bins = usual_bins(protocol.groups, read(track.test_set)) | track.bins
        usual = [*usual_groups(protocol.groups, read(track.test_set)), *bins]
        named = usual if track.groups is None else track.groups
        groups = list(dict.fromkeys(Grouping.named(name, bins).name for name in named))
        test_set = check_and_freeze(track.test_set, track.test_set_name)
    by_round = {}
    for round_ in challenge.rounds:
        with faults_at(f"rounds.{round_.slug}.{place}" if track.slug in round_.tracks else place):
            by_round[round_.slug] = prepare_board(round_.tracks.get(track.slug, track), round_)
    with faults_at(place):
        locations = dict.fromkeys(r.tracks.get(track.slug, track).test_set for r in challenge.rounds)
        rules = prepare_bundle_rules(track, protocol, list(map(read, locations)), sources)
    return PreparedTrack(track, protocol, groups, bins, test_set, by_round, rules, inputs, judges)


def read_pages(challenge: ChallengeSpecification, sources: Sources) -> ChallengeSpecification:
    """With each page's file replaced by its text."""
    pages = []
    for page in challenge.pages:
        with faults_at(f"pages.{page.slug}"):
            if bool(page.text) == bool(page.file):
                raise Refusal(
                    "page_text",
                    gettext_noop("Give the page its text, or name a file that holds it, but not both."),
                )
            text = page.text or (
                sources.read_text(page.file)
                if isinstance(page.file, str)
                else {language: sources.read_text(name) for language, name in page.file.items()}
            )
        values = {"slug": page.slug, "title": page.title, "text": text}
        pages.append(validate(values, PageSpecification, lambda _, fault: fault_at("pages", fault)))
    return challenge.model_copy(update={"pages": pages})


def _plan(
    protocol: AnyProtocol, test_set: TestSet, round_: RoundSpecification, judges: dict[str, str]
) -> Plan:
    """What the ranking needs always runs. So does every metric of transcripts, which cost nothing."""
    plan = make_plan(protocol, test_set, None, judges)
    for key in (key for key in plan.ranking if key not in plan.metrics):
        template = gettext_noop("The track cannot open, because its ranking needs %(key)s. %(reason)s")
        raise Refusal("cannot_rank", template, key=key, reason=plan.unavailable[key])
    if round_.metrics is None or not protocol.takes_audio:
        return plan
    asked = [key for key in round_.metrics if key in plan.metrics or key in plan.unavailable]
    return make_plan(protocol, test_set, [protocol.ranked.key, *asked], judges)


def _check_references(test_set: TestSet, protocol: AnyProtocol) -> None:
    require_public_split(test_set)
    for split in set(RANKED_SPLITS).intersection(test_set.splits):
        protocol.check_references(test_set.only(split))


def _check_groupings(test_set: TestSet, groupings: list[Grouping]) -> None:
    for grouping in groupings:
        grouping.check(test_set)
        grouping.partition(test_set)
        for field in RESERVED_PARAMETERS.intersection(grouping.fields):
            template = gettext_noop(
                "Boards use the name %(field)s themselves. Rename that field to group by it."
            )
            raise Refusal("reserved_group", template, field=quote(field))
    if len({frozenset(grouping.fields) for grouping in groupings}) < len(groupings):
        raise Refusal("repeated_group", gettext_noop("Two of the groups have the same fields. Keep one."))
