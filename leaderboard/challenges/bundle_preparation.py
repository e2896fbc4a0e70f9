"""Decides whether a track takes bundles, and checks that it can run them."""

from collections.abc import Sequence

from django.conf import settings
from django.utils.translation import gettext_noop

from evaluator.checkpoints.inputs import INPUT_NAMES, on_offer, read_inputs, why_not_at_our_rate
from evaluator.checkpoints.runtimes import find_runtime, unknown_runtime
from evaluator.messages import Refusal, quote_first
from evaluator.protocols import AnyProtocol
from evaluator.testset import SAMPLE, TestSet
from leaderboard.challenges.bundle_rules import RUN_LIMITS, BundleRules, BundleTerms
from leaderboard.challenges.sources import Sources
from leaderboard.challenges.specification import TrackSpecification


def prepare_bundle_rules(
    track: TrackSpecification, protocol: AnyProtocol, test_sets: Sequence[TestSet], sources: Sources
) -> BundleRules | None:
    """A track that does not say takes bundles if its test sets allow it."""
    if track.accepts and "bundles" not in track.accepts:
        return None
    allowed = protocol.inputs if track.inputs is None else track.inputs
    inputs = [name for name in INPUT_NAMES if all(name in on_offer(each, allowed) for each in test_sets)]
    try:
        for test_set in test_sets:
            _check_test_set(test_set, protocol, inputs)
    except Refusal as refusal:
        if track.accepts or track.bundles:
            raise
        if refusal.message.code in ("no_sample_split", "no_inputs"):
            return None
        template = gettext_noop('%(fault)s Or take no bundles, with: accepts = ["outputs"]')
        raise Refusal(refusal.message.code, template, fault=refusal.message) from None

    terms = track.bundles or BundleTerms()
    _check_terms(terms, track, protocol, inputs)
    if sources.folder is None:
        _check_limits(terms, track.slug, sources)
    return BundleRules(
        **terms.model_dump(exclude={"architectures"}),
        architectures={name: _freeze(place, terms, sources) for name, place in terms.architectures.items()},
        inputs=inputs,
        runtime_descriptions=[find_runtime(name).describe() for name in terms.runtimes],
    )


def _check_test_set(test_set: TestSet, protocol: AnyProtocol, inputs: Sequence[str]) -> None:
    if SAMPLE not in test_set.splits:
        template = gettext_noop(
            "A track that takes bundles needs a sample split for their trials. Give a few utterances "
            '"split": "sample".'
        )
        raise Refusal("no_sample_split", template)
    paths = [path for name in inputs for path in test_set.column(name)]
    absent = [path for path in paths if not (test_set.folder / path).is_file()]
    if absent == paths or (protocol.takes_audio and "mixture" not in inputs):
        template = gettext_noop(
            'Bundles would lack their input. List in "inputs" what every utterance has: %(names)s.'
        )
        raise Refusal("no_inputs", template, names=", ".join(on_offer(test_set, INPUT_NAMES)) or "–")
    if absent:
        template = gettext_noop("Bundles need these files of the test set (%(count)s): %(paths)s. Add them.")
        raise Refusal("missing_inputs", template, count=len(absent), paths=quote_first(absent))
    if protocol.takes_audio and (reason := why_not_at_our_rate(test_set)):
        raise Refusal(reason.code, reason.template, **reason.values)
    protocol.check_references(sample := test_set.only(SAMPLE))
    read_inputs(sample, sample.utterances[0], inputs)


def _check_terms(
    terms: BundleTerms, track: TrackSpecification, protocol: AnyProtocol, inputs: Sequence[str]
) -> None:
    if terms.lookahead_ms is not None and (protocol.task != "extract" or "outputs" in (track.accepts or ())):
        template = gettext_noop(
            "Look-ahead can be measured only for bundles that extract speech. Remove lookahead_ms, or accept "
            "only bundles."
        )
        raise Refusal("not_applicable", template)
    if terms.missing_video and "video" not in inputs:
        raise Refusal("not_applicable", gettext_noop("Bundles get no video here. Remove missing_video."))


def _check_limits(terms: BundleTerms, slug: str, sources: Sources) -> None:
    """The workers are shared, so only their operator may give a track more than the site's limits."""
    track = sources.challenge.tracks.filter(slug=slug).first() if sources.challenge else None
    granted = track.rules.limits if track and track.stored_rules else settings.LIMITS
    for key, value in terms.model_dump(include=RUN_LIMITS, exclude_none=True).items():
        if value > (most := max(getattr(granted, key), getattr(settings.LIMITS, key))):
            template = gettext_noop("%(key)s can be at most %(most)s. The site's operator can raise that.")
            raise Refusal("over_site_limit", template, key=key, most=most)


def _freeze(location: str, terms: BundleTerms, sources: Sources) -> str:
    sha256, runtime = sources.freeze_architecture(location)
    if runtime not in terms.runtimes:
        raise unknown_runtime(runtime, terms.runtimes)
    return sha256
