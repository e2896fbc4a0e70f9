"""Opens what an evaluation scores: the upload, or what its bundle gave."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings

from evaluator import scoring
from evaluator.checkpoints.outputs import open_outputs
from evaluator.protocols.base import Checked
from evaluator.testset import TestSet
from leaderboard.files.copies import on_disk
from leaderboard.submissions.models import Evaluation


@contextmanager
def open_stored(
    evaluation: Evaluation, test_set: TestSet, scratch: Path, is_verified: bool = True
) -> Iterator[Checked[Any]]:
    submission, protocol = evaluation.submission, evaluation.board.track.protocol
    if submission.is_baseline:
        yield protocol.baseline(test_set)
    elif submission.is_run:
        with open_outputs(
            on_disk(str(evaluation.run.outputs.name), scratch, is_verified),
            protocol,
            test_set,
            submission.declarations,
        ) as checked:
            yield checked
    else:
        with protocol.open(
            on_disk(str(submission.file.name), scratch, is_verified),
            submission.file_name,
            settings.LIMITS,
            scratch,
        ) as upload:
            yield scoring.check(protocol, test_set, upload, submission.declarations, settings.LIMITS)
