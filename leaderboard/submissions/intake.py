"""Accepts an upload wholly, or refuses it and leaves nothing. The form, the API and the demo come here."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import IO, Any, cast

from django.conf import settings
from django.core.files import File
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_noop

from evaluator.checkpoints.bundles import not_a_bundle
from evaluator.checkpoints.recognising import is_bundle
from evaluator.declarations import Declarations
from evaluator.messages import Refusal, quote
from evaluator.protocols.base import Checked
from evaluator.readers.uploads import open_bytes
from evaluator.scoring import check
from leaderboard.accounts.models import User
from leaderboard.boards.publishing import lock_boards
from leaderboard.challenges.lookups import open_board
from leaderboard.challenges.models import Board, Track
from leaderboard.challenges.testsets import load_split
from leaderboard.files.disk import sha256_of
from leaderboard.files.keeping import discard_on_commit, let_go, store
from leaderboard.refusals import Forbidden
from leaderboard.submissions import scheduling
from leaderboard.submissions.entries import Entry, takes_no_bundles
from leaderboard.submissions.fleet import why_no_bundles
from leaderboard.submissions.models import UNFINISHED, Kind, Submission
from leaderboard.submissions.quota import allowance, require_quota, require_run
from leaderboard.teams.membership import join_or_found_team, lock_user, team_of
from leaderboard.teams.models import Team
from leaderboard.teams.registering import require_entrant
from leaderboard.uploads.incoming import (
    body_size,
    read_multipart,
    require_file,
)

FORM_OVERHEAD_BYTES = 64 * 1024
TRIALS_KEPT = 3


def read_form(request: HttpRequest, user: User, track: Track) -> None:
    """Call before anything else reads the body, so that a hopeless one is refused unread."""
    track.check_size(body_size(request) - FORM_OVERHEAD_BYTES)
    if track.protocol.takes_audio or body_size(request) > settings.LIMITS.upload_bytes(takes_audio=False):
        admit(user, track, timezone.now(), None)
    read_multipart(request)


def admit(entrant: User | Team, track: Track, moment: datetime, is_trial: bool | None = False) -> Board:
    """The board that an upload would enter.

    It reserves nothing. With None, it may yet turn out to be a trial.
    """
    if isinstance(entrant, User):
        require_entrant(entrant, track.challenge)
    board = open_board(track, moment)
    team = team_of(entrant, track.challenge) if isinstance(entrant, User) else entrant
    if team and team.disqualification:
        template = gettext_noop("Your team is disqualified: %(reason)s")
        raise Forbidden("disqualified", template, reason=team.disqualification)
    if board.protocol_version != track.protocol.version:
        template = gettext_noop(
            "The protocol has a new version, so the organizers must re-score this board first."
        )
        raise Refusal("needs_rescore", template)
    require_quota(
        team, board, moment, allowance(team, board, moment).trials > 0 if is_trial is None else is_trial
    )
    return board


def accept(
    entrant: User | Team,
    track: Track,
    file: File[bytes] | None,
    entry: Entry,
    in_same_transaction: Callable[[Submission], None] | None = None,
    arrived_at: datetime | None = None,
) -> Submission:
    received_at = arrived_at or timezone.now()
    file = require_file(file)
    entry = entry.checked(track, str(file.name))
    board = admit(entrant, track, received_at, entry.trial)
    kind, declarations = _check(track, board, file, entry)
    sha256 = sha256_of(file)

    stored = store("uploads", file, sha256)
    try:
        with transaction.atomic():
            if isinstance(entrant, User):
                lock_user(entrant)
            lock_boards(track.challenge, track=track)
            team = join_or_found_team(entrant, track.challenge) if isinstance(entrant, User) else entrant
            # A deadline, a disqualification or a re-score may have come while the file was checked.
            board = admit(entrant, Track.objects.get(id=track.id), received_at, entry.trial)
            if entry.trial:
                _drop_old_trials(team, track)
            elif kind != Kind.OUTPUTS:
                require_run(team, board, received_at, entry.has_passed_trial)
            submission = team.submissions.create(
                track=track,
                round=board.round,
                uploader=entrant if isinstance(entrant, User) else None,
                **entry.described,
                file=stored,
                file_name=str(file.name),
                file_size=file.size,
                file_sha256=sha256,
                declarations=declarations,
                kind=kind,
                architecture=entry.architecture,
                architecture_sha256=track.rules.architectures[entry.architecture]
                if entry.architecture
                else "",
                is_trial=entry.trial,
                spends_quota=not entry.trial,
                is_granted=not allowance(team, board, received_at).regular,
                created_at=received_at,
            )
            scheduling.start(submission, board)
            if in_same_transaction:
                in_same_transaction(submission)
    except Refusal:
        let_go(stored)
        raise
    return submission


def check_transcripts(
    track: Track, board: Board, file: File[bytes], declared: Mapping[str, Any]
) -> Checked[Any]:
    settings.LIMITS.check_transcript_size(file.size)
    upload = open_bytes(file.read(), str(file.name), settings.LIMITS)
    return check(track.protocol, load_split(board.test_set.sha256), upload, declared, settings.LIMITS)


def empty_file(file_name: str) -> Refusal:
    template = gettext_noop("%(file)s is empty. Save or pack it again.")
    return Refusal("empty_file", template, file=quote(file_name))


def require_sandbox() -> None:
    if reason := why_no_bundles():
        raise Refusal(reason.code, reason.template, **reason.values)


def _check(track: Track, board: Board, file: File[bytes], entry: Entry) -> tuple[Kind, Declarations]:
    """An archive of audio or a bundle takes too long to open in a request, so a worker checks it."""
    name, limits = str(file.name), settings.LIMITS
    if not file.size and track.takes_large_files:
        raise empty_file(name)
    if track.takes_bundles and (entry.architecture or _is_bundle(file)):
        limits.check_bundle_size(file.size)
        require_sandbox()
        return Kind.WEIGHTS if entry.architecture else Kind.BUNDLE, entry.declarations
    if entry.trial or not track.takes_outputs:
        raise not_a_bundle(name)
    limits.check_upload(file.size, track.protocol.takes_audio)
    if track.protocol.takes_audio:
        return Kind.OUTPUTS, entry.declarations
    try:
        return Kind.OUTPUTS, check_transcripts(track, board, file, entry.declarations).declarations
    except Refusal as refusal:
        raise takes_no_bundles() if _is_bundle(file) else refusal from None


def _is_bundle(file: File[bytes]) -> bool:
    file.seek(0)
    return is_bundle(cast(IO[bytes], file.file), str(file.name), settings.LIMITS)


def _drop_old_trials(team: Team, track: Track) -> None:
    """Trials cost no quota, so keeping them all would let one team fill the disk."""
    ended = team.submissions.filter(track=track, is_trial=True).exclude(file="")
    ended = ended.exclude(evaluations__shards__state__in=UNFINISHED)
    for trial in ended.order_by("-id")[TRIALS_KEPT - 1 :]:
        discard_on_commit(trial.file)
