"""Lines a hypothesis up with its reference, token by token, as the edits were counted."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

Tokens = Sequence[str]

KINDS = {"equal": "correct", "replace": "substitution", "delete": "deletion", "insert": "insertion"}
MOST_CONFUSIONS = 15
MOST_PAIRS = 500


class Pair(NamedTuple):
    kind: str
    reference: str
    hypothesis: str


class Confusion(NamedTuple):
    reference: str
    hypothesis: str
    times: int


def align(reference: Tokens, hypothesis: Tokens) -> list[Pair]:
    return [
        Pair(KINDS[edit.tag], said, heard)
        for edit in Levenshtein.opcodes(reference, hypothesis)
        for said, heard in zip_longest(
            reference[edit.src_start : edit.src_end],
            hypothesis[edit.dest_start : edit.dest_end],
            fillvalue="",
        )
    ][:MOST_PAIRS]


def count_confusions(
    references: Sequence[Tokens], hypotheses: Sequence[Tokens]
) -> dict[str, list[Confusion]]:
    counts: dict[str, Counter[tuple[str, str]]] = {tag: Counter() for tag in ("replace", "delete", "insert")}
    for reference, hypothesis in zip(references, hypotheses, strict=True):
        for edit in Levenshtein.editops(reference, hypothesis):
            tag, said, heard = edit.tag, edit.src_pos, edit.dest_pos
            counts[tag][
                "" if tag == "insert" else reference[said], "" if tag == "delete" else hypothesis[heard]
            ] += 1
    return {
        KINDS[tag]: [Confusion(*pair, times) for pair, times in found.most_common(MOST_CONFUSIONS)]
        for tag, found in counts.items()
    }
