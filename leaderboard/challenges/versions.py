"""Decides what becomes of a track's board in a round when the challenge is applied. Call with it locked."""

import filecmp
from dataclasses import replace

from django.utils.translation import gettext_noop

from evaluator.messages import Message, Refusal, message, quote, quote_first
from evaluator.testset import RANKED_SPLITS, TestSet, Utterance
from leaderboard.boards.publishing import lay_out_views, lock_board
from leaderboard.challenges.models import Board, BoardState, Round, Track
from leaderboard.challenges.preparation import PreparedBoard, PreparedTrack
from leaderboard.challenges.specification import fault_at
from leaderboard.challenges.testsets import load_whole
from leaderboard.submissions.baselines import drop_baseline, ensure_baseline
from leaderboard.submissions.models import PENDING, Status, Submission
from leaderboard.submissions.rescoring import carry_over, switch_if_whole
from leaderboard.submissions.scheduling import complete_scored
from leaderboard.teams.changes import hand_over_absorbed


def needs_new_version(board: Board, track: PreparedTrack | None, may_rescore: bool) -> bool:
    """Refuses to drop or mix a board's entries. With none, only its baseline has to go."""
    wanted = track.by_round.get(board.round.slug) if track else None
    is_same_contest = track is not None and _is_same_contest(board.track, track)
    if track and wanted and is_same_contest and _scores_compare(board, wanted, track.protocol.version):
        return False
    if not (
        submissions := Submission.objects.filter(track=board.track, round=board.round).exclude(team=None)
    ).exists():
        drop_baseline(board)
        return False
    if wanted is None:
        template = gettext_noop(
            "The track %(track)s has submissions in the round %(round)s, so both must keep their slugs."
        )
        raise fault_at("rounds" if track else "tracks", _about(board, "would_drop", template))
    if not is_same_contest:
        template = gettext_noop(
            "The track %(track)s has submissions in the round %(round)s, so its protocol and look-ahead "
            "budget there cannot change. Put the old ones back, and use the new ones in another track."
        )
        raise _fault(board, _about(board, "would_mix", template))
    if not may_rescore and _scores_compare(board, wanted, board.protocol_version):
        return False  # Only an upgrade has changed anything, and that does not force a closed round open.
    if not submissions.filter(is_trial=False, status__in=(*PENDING, Status.SCORED)).exists():
        return True
    _require_correction(board, load_whole(wanted.test_set.sha256))
    if not may_rescore:
        template = gettext_noop(
            "The track %(track)s has submissions in the round %(round)s, and its references, judges or "
            "protocol version would change. To score them all again, ask for a re-score (--rescore)."
        )
        raise _fault(board, _about(board, "needs_rescore", template))
    return True


def save_board(track: Track, round_: Round, prepared: PreparedBoard, is_new_version: bool) -> Board:
    old, plan = track.boards.filter(round=round_).working().first(), prepared.plan
    if old and not is_new_version and old.evaluations.exists():
        if old.protocol_version != track.protocol.version:
            return old
        # A judge whose metrics are switched off stays on record, since its stored results may be shown again.
        plan = replace(plan, identities=old.plan.identities | plan.identities)
    values = {
        "test_set": prepared.test_set,
        "protocol_version": track.protocol.version,
        "stored_plan": plan.to_json(),
    }
    if old and is_new_version:
        track.boards.filter(id=old.id, state=BoardState.BUILDING).update(state=BoardState.ABANDONED)
        id_ = track.boards.create(
            round=round_, version=old.version + 1, state=BoardState.BUILDING, **values
        ).id
    else:
        id_ = track.boards.update_or_create(round=round_, version=old.version if old else 1, defaults=values)[
            0
        ].id
    lay_out_views(board := lock_board(id_))
    ensure_baseline(board)
    if old and is_new_version:
        carry_over(old, board)
    elif track.protocol.takes_audio:
        complete_scored(board)
    if round_.state != "closed":
        hand_over_absorbed(board)
    switch_if_whole(board)
    return board


def _is_same_contest(old: Track, new: PreparedTrack) -> bool:
    budget, new_budget = (
        rules.lookahead_ms if rules else None for rules in (old.open_rules, new.bundle_rules)
    )
    is_tighter = new_budget is not None and (budget is None or new_budget < budget)
    return old.protocol_name == new.protocol.name and not is_tighter


def _scores_compare(board: Board, wanted: PreparedBoard, version: int) -> bool:
    before = (board.protocol_version, board.test_set.sha256, board.plan.ranking)
    after = (version, wanted.test_set.sha256, wanted.plan.ranking)
    judges = wanted.plan.identities
    return before == after and all(
        judges.get(kind, judge) == judge for kind, judge in board.plan.identities.items()
    )


def _require_correction(board: Board, new: TestSet) -> None:
    """What was submitted must still be an answer to the test set, whichever version it was made for."""
    old = load_whole(board.test_set.sha256)
    before = dict(zip(old.ids, zip(old.utterances, old.splits, strict=True), strict=True))

    def has_same_inputs(was: Utterance, now: Utterance) -> bool:
        given = (name for name in board.track.inputs if name in was and (old.folder / was[name]).is_file())
        return old.folder == new.folder or all(
            (new.folder / now.get(name, "")).is_file()
            and filecmp.cmp(old.folder / was[name], new.folder / now[name], False)
            for name in given
        )

    other = [
        id_
        for id_, utterance, split in zip(new.ids, new.utterances, new.splits, strict=True)
        if split in RANKED_SPLITS
        and not (id_ in before and before[id_][1] == split and has_same_inputs(before[id_][0], utterance))
    ]
    if other:
        template = gettext_noop(
            "The track %(track)s has submissions in the round %(round)s, which cannot be scored on "
            "utterances that are new, or have other inputs or another split (%(count)s): %(ids)s. A "
            "correction may change references and drop utterances. Use this test set in another round."
        )
        raise _fault(board, _about(board, "would_mix", template, count=len(other), ids=quote_first(other)))


def _about(board: Board, code: str, template: str, **values: str | int) -> Message:
    return message(code, template, track=quote(board.track.slug), round=quote(board.round.slug), **values)


def _fault(board: Board, fault: Message) -> Refusal:
    return fault_at(f"tracks.{board.track.slug}", fault)
