"""What a track requires of its test set. `avboard dataset check` tells it before a challenge does."""

from collections.abc import Sequence
from pathlib import PurePath

from evaluator.messages import Refusal, gettext_noop, quote, quote_first
from evaluator.protocols import AnyProtocol
from evaluator.testset import PUBLIC, TestSet


def needed_fields(protocol: AnyProtocol) -> tuple[str, ...]:
    # The mixtures give the lengths that uploads must have, and the baseline.
    return tuple(dict.fromkeys(protocol.required_fields(None) + ("mixture",) * protocol.takes_audio))


def require_public_split(test_set: TestSet) -> None:
    if PUBLIC not in test_set.splits:
        template = gettext_noop(
            'The test set has no public utterances to rank by. Give some "split": "public".'
        )
        raise Refusal("no_public_split", template)


def references_among(test_set: TestSet, name: str) -> list[str]:
    """The files of an input that are references too."""
    references = {
        PurePath(path) for field in ("target", "enrollment") for path in test_set.column(field) if path
    }
    return [path for path in test_set.column(name) if path and PurePath(path) in references]


def require_no_reference_as_input(test_set: TestSet, inputs: Sequence[str]) -> None:
    for name in inputs:
        if shared := references_among(test_set, name):
            template = gettext_noop(
                "Entrants get the input %(name)s, but these are references too: %(paths)s. Use other files."
            )
            raise Refusal("reference_as_input", template, name=quote(name), paths=quote_first(shared))
