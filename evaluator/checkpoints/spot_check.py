"""Checks that a model keeps no memory: a late utterance must come out the same when it is run first."""

from collections.abc import Callable, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from evaluator.checkpoints.failures import BundleFailure
from evaluator.checkpoints.model import Output
from evaluator.messages import gettext_noop

RERUNS = 3
# GPUs add in no fixed order. That moves audio far less than this, which is 30 dB down.
AUDIO_TOLERANCE = 10 ** (-30 / 20)
# Adaptation magnifies that rounding, so a share of the characters may differ after step 0.
ADAPTED_TOLERANCE = 0.2


def require_no_memory(late: Sequence[tuple[int, Output]], run_first: Callable[[int], Output]) -> None:
    """The majority decides, since rounding can tip one close decision. It stops once that is known."""
    same = moved = 0
    for row, output in late:
        is_moved = _differ(output, run_first(row))
        same, moved = same + (not is_moved), moved + is_moved
        if 2 * same >= len(late):
            return
        if 2 * moved > len(late):
            template = gettext_noop(
                "The model gave other outputs when late utterances were run first, so it remembers earlier "
                "ones or is random. Keep no state between calls, and use only the random generators of "
                "Python, NumPy and PyTorch, which are seeded for you."
            )
            raise BundleFailure("keeps_memory", template)


def _differ(late: Output, first: Output) -> bool:
    if isinstance(late, dict):
        distances = {step: Levenshtein.normalized_distance(late[step], str(first[step])) for step in late}
        return any(distance > (ADAPTED_TOLERANCE if step else 0) for step, distance in distances.items())
    one, other = np.asarray(late, np.float64), np.asarray(first, np.float64)
    return bool(
        np.linalg.norm(one - other) > AUDIO_TOLERANCE * max(np.linalg.norm(one), np.linalg.norm(other))
    )
