"""Writes a checked definition's challenge, rounds and tracks to their rows."""

import hashlib
import json

from leaderboard.boards.models import View
from leaderboard.challenges.models import TERMS_PAGE, Challenge, Round, Track
from leaderboard.challenges.preparation import PreparedTrack
from leaderboard.challenges.specification import ChallengeSpecification, RoundSpecification


def save_challenge(challenge: Challenge, specification: ChallengeSpecification) -> None:
    challenge.titles, challenge.descriptions = (
        specification.title or specification.slug,
        specification.description,
    )
    challenge.is_demo, challenge.is_draft = specification.demo, specification.draft
    challenge.needs_approval, challenge.max_team_size = specification.approval, specification.max_team_size
    challenge.pages.exclude(slug__in=[page.slug for page in specification.pages]).delete()
    challenge.terms_sha256 = ""
    for position, page in enumerate(specification.pages):
        values = {"titles": page.title or page.slug.capitalize(), "texts": page.text, "position": position}
        challenge.pages.update_or_create(slug=page.slug, defaults=values)
        if page.slug == TERMS_PAGE:
            challenge.terms_sha256 = hashlib.sha256(
                json.dumps(page.text, sort_keys=True).encode()
            ).hexdigest()
    challenge.save()


def save_round(challenge: Challenge, round_: RoundSpecification) -> Round:
    values = round_.model_dump(exclude={"slug", "title", "metrics", "slow_judges", "tracks"}) | {
        "titles": round_.title or round_.slug,
        "slow_judges_for_best_only": round_.slow_judges == "best",
    }
    return challenge.rounds.update_or_create(slug=round_.slug, defaults=values)[0]


def save_track(challenge: Challenge, prepared: PreparedTrack, position: int) -> Track:
    track, rules = prepared.specification, prepared.bundle_rules
    values = track.model_dump(
        include={"keep_files_days", "min_group_size", "references_visible", "shares_inputs"}
    ) | {
        "titles": track.title or track.slug,
        "descriptions": track.description,
        "references_obtainable": track.references_obtainable or track.references_visible,
        "shows_reported": track.reported,
        "position": position,
        "protocol_name": track.protocol,
        "test_set": prepared.test_set,
        "inputs": prepared.inputs,
        "groups": prepared.groups,
        "bins": prepared.bins,
        "takes_bundles": rules is not None,
        # No one can measure how far uploaded audio looked ahead.
        "takes_outputs": "outputs" in (track.accepts or ["outputs"])
        and not (rules and rules.lookahead_ms is not None),
    }
    values |= {"stored_rules": rules.model_dump()} if rules else {}
    if challenge.tracks.filter(slug=track.slug, min_group_size__lt=track.min_group_size).exists():
        # The latest versions are laid out again. Earlier ones keep only their overall scores.
        views = View.objects.filter(board__track__challenge=challenge, board__track__slug=track.slug)
        views.update(withholds_speaker_statistics=True, withholds_intervals=True)
        views.exclude(grouping="").update(is_withheld=True)
    return challenge.tracks.update_or_create(slug=track.slug, defaults=values)[0]
