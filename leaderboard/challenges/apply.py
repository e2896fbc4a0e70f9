"""Creates or updates a challenge from its file, wholly or not at all, and never drops a submission."""

from dataclasses import replace
from pathlib import Path

from django.db import transaction
from django.utils.translation import gettext_noop

from evaluator.messages import Refusal, message, quote
from leaderboard.accounts.models import User
from leaderboard.accounts.users import find_user
from leaderboard.boards.publishing import lay_out_views, lock_board
from leaderboard.challenges.bundle_rules import BundleRules
from leaderboard.challenges.models import Board, Challenge, Round, Track
from leaderboard.challenges.preparation import PreparedBoard, PreparedTrack, faults_at, prepare_tracks
from leaderboard.challenges.specification import (
    ChallengeSpecification,
    RoundSpecification,
    fault_at,
    read_specification,
)
from leaderboard.submissions.baselines import drop_baseline, ensure_baseline
from leaderboard.submissions.models import ShardState
from leaderboard.submissions.scheduling import queue_missing_stages


def apply_file(path: Path) -> Challenge:
    return apply_specification(read_specification(path), path.parent)


def apply_specification(specification: ChallengeSpecification, folder: Path) -> Challenge:
    with faults_at("organizers"):
        organizers = list(map(_find_organizer, specification.organizers))
    # Copying test sets is slow, so it comes before the transaction, which holds up uploads.
    tracks = prepare_tracks(specification, folder)

    with transaction.atomic():
        # update_or_create would take a lock that an upload's foreign keys wait for while it holds a board.
        challenge, _ = Challenge.objects.select_for_update(no_key=True).get_or_create(slug=specification.slug)
        challenge.title = specification.title or specification.slug
        challenge.description, challenge.is_demo = specification.description, specification.demo
        challenge.save()
        challenge.organizers.set(organizers)
        for board in Board.objects.filter(track__challenge=challenge).order_by("id"):
            _clear_the_way(lock_board(board.id), tracks)
        challenge.tracks.exclude(slug__in=[track.slug for track in specification.tracks]).delete()
        challenge.rounds.exclude(slug__in=[round_.slug for round_ in specification.rounds]).delete()

        rounds = [_save_round(challenge, round_) for round_ in specification.rounds]
        for position, prepared in enumerate(tracks):
            track = _save_track(challenge, prepared, position)
            for round_ in rounds:
                _save_board(track, round_, prepared.by_round[round_.slug])
    return challenge


def _find_organizer(name: str) -> User:
    # Anyone can sign up under a free name, so a name alone must not grant anything.
    if not (user := find_user(name)).is_organizer:
        template = gettext_noop("%(name)s is not an organizer. Run: avboard user promote NAME")
        raise Refusal("not_an_organizer", template, name=quote(name))
    return user


def _clear_the_way(board: Board, tracks: list[PreparedTrack]) -> None:
    """Refuses to drop or mix a board's entries. With none, only its baseline has to go."""
    track = next((track for track in tracks if track.specification.slug == board.track.slug), None)
    wanted = track.by_round.get(board.round.slug) if track else None
    if track and wanted and _scores_compare(board, track, wanted):
        return
    if not board.evaluations.exclude(submission__team=None).exists():
        drop_baseline(board)
        return
    values = {"track": quote(board.track.slug), "round": quote(board.round.slug)}
    if wanted is None:
        template = gettext_noop(
            "The track %(track)s has submissions in the round %(round)s, so both must keep their slugs."
        )
        raise fault_at("rounds" if track else "tracks", message("would_drop", template, **values))
    template = gettext_noop(
        "The track %(track)s has submissions in the round %(round)s, so its protocol, test set, judges "
        "and look-ahead budget there cannot change. Put the old ones back, and use the new ones in another "
        "round or track."
    )
    raise fault_at(f"tracks.{board.track.slug}", message("would_mix", template, **values))


def _scores_compare(board: Board, track: PreparedTrack, wanted: PreparedBoard) -> bool:
    before = (board.track.protocol_name, board.protocol_version, board.test_set.sha256, board.plan.ranking)
    after = (track.protocol.name, track.protocol.version, wanted.test_set.sha256, wanted.plan.ranking)
    judges = wanted.plan.identities
    budget, new_budget = _budget(board.track.open_rules), _budget(track.bundle_rules)
    is_tighter = new_budget is not None and (budget is None or new_budget < budget)
    return (
        before == after
        and not is_tighter
        and all(judges.get(kind, judge) == judge for kind, judge in board.plan.identities.items())
    )


def _budget(rules: BundleRules | None) -> float | None:
    return rules.lookahead_ms if rules else None


def _save_round(challenge: Challenge, round_: RoundSpecification) -> Round:
    values = round_.model_dump(include={"opens", "closes", "submissions_per_day", "revealed"}) | {
        "title": round_.title or round_.slug,
        "slow_judges_for_best_only": round_.slow_judges == "best",
    }
    return challenge.rounds.update_or_create(slug=round_.slug, defaults=values)[0]


def _save_track(challenge: Challenge, prepared: PreparedTrack, position: int) -> Track:
    track, rules = prepared.specification, prepared.bundle_rules
    values = track.model_dump(include={"description", "min_group_size", "references_obtainable"}) | {
        "title": track.title or track.slug,
        "position": position,
        "protocol_name": track.protocol,
        "test_set": prepared.test_set,
        "inputs": list(prepared.protocol.inputs) if track.inputs is None else track.inputs,
        "groups": prepared.groups,
        "bins": prepared.bins,
        "takes_bundles": rules is not None,
        # No one can measure how far uploaded audio looked ahead.
        "takes_outputs": "outputs" in (track.accepts or ["outputs"]) and _budget(rules) is None,
    }
    values |= {"stored_rules": rules.model_dump()} if rules else {}
    return challenge.tracks.update_or_create(slug=track.slug, defaults=values)[0]


def _save_board(track: Track, round_: Round, prepared: PreparedBoard) -> None:
    plan = prepared.plan
    if before := track.boards.filter(round=round_, evaluations__isnull=False).first():
        # A judge whose metrics are switched off stays on record, since its stored results may be shown again.
        plan = replace(plan, identities=before.plan.identities | plan.identities)
    values = {
        "test_set": prepared.test_set,
        "protocol_version": track.protocol.version,
        "stored_plan": plan.to_json(),
    }
    board = lock_board(track.boards.update_or_create(round=round_, defaults=values)[0].id)
    lay_out_views(board)
    ensure_baseline(board)
    if track.protocol.takes_audio:
        for evaluation in board.evaluations.filter(scored_at__isnull=False).select_related("submission"):
            abandoned = evaluation.shards.filter(state=ShardState.ABANDONED).values("stage")
            evaluation.shards.filter(stage__in=abandoned).delete()
            queue_missing_stages(evaluation, board)
