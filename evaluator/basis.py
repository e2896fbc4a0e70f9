"""What two results must share before they may stand side by side."""

from dataclasses import dataclass

from evaluator.messages import Refusal, gettext_noop, quote

DIFFERENCES = {
    "protocol": gettext_noop(
        "%(a)s was scored by %(of_a)s, and %(b)s by %(of_b)s. Only scores of one protocol version compare."
    ),
    "test_set": gettext_noop(
        "%(a)s was scored on the test set %(of_a)s, and %(b)s on %(of_b)s. Only scores on one test set "
        "compare."
    ),
    "judges": gettext_noop(
        "%(a)s was judged by %(of_a)s, and %(b)s by %(of_b)s. Only scores from one judge compare."
    ),
}


@dataclass(frozen=True)
class Basis:
    protocol: str
    test_set: str
    judges: str


def require_alike(a: Basis, b: Basis, name_a: str, name_b: str) -> None:
    for field, template in DIFFERENCES.items():
        if (of_a := getattr(a, field)) != (of_b := getattr(b, field)):
            raise Refusal("not_comparable", template, a=quote(name_a), b=quote(name_b), of_a=of_a, of_b=of_b)
