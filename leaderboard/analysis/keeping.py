"""Keeps recent analyses on this machine's disk. Making one reads the whole upload, perhaps from a bucket."""

import hashlib
from contextlib import suppress
from importlib.metadata import version
from threading import Lock
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.cache.backends.filebased import FileBasedCache

from leaderboard.files.scratch import temporary_folder
from leaderboard.submissions.outcomes import Outcome, Part
from leaderboard.submissions.stored_outputs import open_stored

if TYPE_CHECKING:
    from evaluator.analysis import Analysis

# One of audio takes up to some 10 MB.
MOST_KEPT = 30
# The upload is in memory meanwhile.
_ONE_AT_A_TIME = Lock()


def analysis_of(outcome: Outcome, part: Part) -> "Analysis":
    """It holds references, so ask `sees_references` first."""
    submission, evaluation = outcome.submission, outcome.evaluation_of(part.view.split)
    kept = FileBasedCache(
        str(settings.DATA_DIR / "analyses"), {"TIMEOUT": None, "OPTIONS": {"MAX_ENTRIES": MOST_KEPT}}
    )
    # After a restore an id can come again, and later stages add scores.
    basis = (
        version("avboard"),
        evaluation.id,
        evaluation.scored_at,
        part.view.split,
        list(part.scores),
        submission.track.shares_inputs,
    )
    key = hashlib.sha256(repr(basis).encode()).hexdigest()
    found: Analysis | None = kept.get(key)
    if not found:
        with _ONE_AT_A_TIME:
            found = kept.get(key) or _analyse(outcome, part.view.split)
            with suppress(OSError):  # On a full disk it is shown all the same.
                kept.add(key, found)
    return found


def _analyse(outcome: Outcome, split: str) -> "Analysis":
    from evaluator.analysis import analyse

    evaluation, results = outcome.evaluation_of(split), outcome.results_on(split)
    [metric] = outcome.describe(evaluation.board.plan.ranking[:1])
    with temporary_folder() as scratch, open_stored(evaluation, results.test_set, scratch) as checked:
        return analyse(results, checked, metric, with_players=outcome.submission.track.shares_inputs)
