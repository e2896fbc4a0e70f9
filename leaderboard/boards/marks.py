"""Which entries cannot be told apart from the leader.

It is worked out for the rows of a page when they are read, so a new leader makes no work for the others.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from django.core.cache import caches

from evaluator.statistics.flips import differs
from leaderboard.boards.models import Aggregate, View


def tied_with(leader: int, others: Sequence[int], view: View) -> set[int]:
    """By the ids of aggregates, whose sums never change."""

    def test() -> set[int]:
        stored = (
            Aggregate.objects.filter(id__in=[leader, *others])
            .exclude(intervals={})
            .values_list("id", "unit_sums")
        )
        sums = {id_: np.frombuffer(packed, "<f8") for id_, packed in stored if packed}
        if (first := sums.pop(leader, None)) is None:
            return set()
        return {id_ for id_, own in sums.items() if not differs(own - first)}

    key = hashlib.sha256(f"{view.board.created_at} {leader} {others}".encode()).hexdigest()
    return caches["derived"].get_or_set(key, test) or set()
