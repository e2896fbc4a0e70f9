"""Creates or updates a challenge, wholly or not at all, and never drops a submission.

The file, the API and the desk's forms all come here.
"""

from pathlib import Path

from django.db import transaction
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal, message, quote
from evaluator.readers.toml import validate
from leaderboard.accounts.models import User
from leaderboard.accounts.users import find_user, require_organizer
from leaderboard.boards.publishing import lock_boards
from leaderboard.challenges.definitions import Values, as_stored, differences
from leaderboard.challenges.models import Challenge, Definition
from leaderboard.challenges.preparation import faults_at, prepare_tracks, read_pages
from leaderboard.challenges.saving import save_challenge, save_round, save_track
from leaderboard.challenges.sources import Sources
from leaderboard.challenges.specification import (
    ChallengeSpecification,
    check_specification,
    fault_at,
    read_specification,
)
from leaderboard.challenges.versions import needs_new_version, save_board
from leaderboard.desk import audit
from leaderboard.refusals import Forbidden


def apply_file(path: Path, rescore: bool = False) -> Challenge:
    return apply_specification(read_specification(path), Sources(path.parent), rescore)


def apply_as(
    organizer: User, values: Values, rescore: bool = False, based_on: Values | None = None
) -> Challenge:
    """Whoever applies it stays one of its organizers. `based_on` guards against a change made meanwhile."""
    specification = check_specification(validate(values, ChallengeSpecification, fault_at))
    challenge = Challenge.objects.filter(slug=specification.slug).first()
    _require_rights(organizer, challenge)
    specification.organizers.append(organizer.username)
    return apply_specification(specification, Sources(None, organizer, challenge), rescore, based_on)


def apply_specification(
    specification: ChallengeSpecification,
    sources: Sources,
    rescore: bool = False,
    based_on: Values | None = None,
) -> Challenge:
    with faults_at("organizers"):
        organizers = list(dict.fromkeys(map(_find_organizer, specification.organizers)))
    specification = read_pages(specification, sources)
    specification.organizers = [organizer.username for organizer in organizers]
    # Copying test sets is slow, so it comes before the transaction, which holds up uploads.
    tracks = prepare_tracks(specification, sources)
    by_slug, actor = {track.specification.slug: track for track in tracks}, sources.organizer

    with transaction.atomic():
        # update_or_create would take a lock that an upload's foreign keys wait for while it holds a board.
        challenge, is_new = Challenge.objects.select_for_update(no_key=True).get_or_create(
            slug=specification.slug
        )
        if actor and not is_new:
            _require_rights(actor, challenge)
        renewed = {
            (board.track.slug, board.round.slug)
            for board in lock_boards(challenge).working()
            if needs_new_version(board, by_slug.get(board.track.slug), rescore)
        }
        _require_no_unasked_hiding(challenge, specification)
        _save_definition(challenge, as_stored(specification, tracks), based_on, actor)
        save_challenge(challenge, specification)
        challenge.organizers.set(organizers)
        challenge.tracks.exclude(slug__in=by_slug).delete()
        challenge.rounds.exclude(slug__in=[round_.slug for round_ in specification.rounds]).delete()

        rounds = [save_round(challenge, round_) for round_ in specification.rounds]
        for position, prepared in enumerate(tracks):
            track = save_track(challenge, prepared, position)
            for round_ in rounds:
                board = save_board(
                    track, round_, prepared.by_round[round_.slug], (track.slug, round_.slug) in renewed
                )
                if (track.slug, round_.slug) in renewed:
                    template = gettext_noop(
                        "Began to re-score %(track)s in %(round)s, as version %(version)s."
                    )
                    audit.record(
                        challenge,
                        actor,
                        "rescored",
                        template,
                        track=track.slug,
                        round=round_.slug,
                        version=board.version,
                    )
    return challenge


def _require_rights(user: User, challenge: Challenge | None) -> None:
    require_organizer(user)
    if challenge and not challenge.is_organized_by(user):
        template = gettext_noop("The slug %(slug)s belongs to a challenge that is not yours. Choose another.")
        raise Forbidden("slug_taken", template, slug=quote(challenge.slug))


def _require_no_unasked_hiding(challenge: Challenge, specification: ChallengeSpecification) -> None:
    """A file that was written before the desk's reveal would take the final board down."""
    silent = [round_.slug for round_ in specification.rounds if "revealed" not in round_.model_fields_set]
    if round_ := challenge.rounds.filter(revealed=True, slug__in=silent).first():
        template = gettext_noop(
            "Its scores have been revealed. Add revealed = true, or revealed = false to hide them again."
        )
        raise fault_at(f"rounds.{round_.slug}", message("would_hide", template))


def _find_organizer(name: str) -> User:
    # Anyone can sign up under a free name, so a name alone must not grant anything.
    if not (user := find_user(name)).is_organizer:
        template = gettext_noop(
            "%(name)s is not an organizer. The site's operator makes one with: avboard user promote NAME"
        )
        raise Refusal("not_an_organizer", template, name=quote(name))
    return user


def _save_definition(
    challenge: Challenge, values: Values, based_on: Values | None, actor: User | None
) -> None:
    definition, is_new = Definition.objects.get_or_create(challenge=challenge, defaults={"values": values})
    if based_on is not None and based_on != ({} if is_new else definition.values):
        template = gettext_noop(
            "A challenge with this slug was made or changed meanwhile. Look at it, and try again."
        )
        raise Refusal("changed_meanwhile", template)
    if is_new:
        audit.record(challenge, actor, "created", gettext_noop("Created the challenge."))
    elif changes := "; ".join(differences(definition.values, values)):
        audit.record(challenge, actor, "changed", gettext_noop("Changed %(changes)s"), changes=changes)
        definition.values = values
        definition.save()
