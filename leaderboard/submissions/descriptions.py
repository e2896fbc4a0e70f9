"""What a team tells of its system, and who is shown the entry."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.utils.translation import gettext_noop

from evaluator.declarations import spell
from evaluator.messages import Refusal, quote
from leaderboard.refusals import one_line, paragraphs
from leaderboard.submissions.models import LONGEST_NAME, TrainingCondition, Visibility

LONGEST_DESCRIPTION = 2000
LONGEST_LINE = 500
MOST_LINKS = 5
FIELDS = ("name", "description", "links", "training_data", "training_condition", "visibility")


def clean_description(given: Mapping[str, Any]) -> dict[str, Any]:
    """Of the fields that are given."""
    cleaners = {
        "name": lambda text: one_line(text, LONGEST_NAME),
        "description": lambda text: paragraphs(text, LONGEST_DESCRIPTION),
        "links": _links,
        "training_data": lambda text: one_line(text, LONGEST_LINE),
        "training_condition": lambda text: _choice("training_condition", text, TrainingCondition.values),
        "visibility": lambda text: _choice("visibility", text, Visibility.values),
    }
    return {field: cleaners[field](given[field]) for field in FIELDS if field in given}  # type: ignore[no-untyped-call]


def _choice(key: str, given: str, choices: list[str]) -> str:
    if (value := spell(given) or choices[0]) not in choices:
        template = gettext_noop("%(key)s cannot be %(value)s. Use one of: %(choices)s.")
        raise Refusal(
            "bad_declaration", template, key=quote(key), value=quote(given), choices=", ".join(choices)
        )
    return value


def _links(given: str | list[str]) -> list[str]:
    links = list(dict.fromkeys((given if isinstance(given, str) else " ".join(given)).split()))
    if len(links) > MOST_LINKS:
        raise Refusal("bad_link", gettext_noop("Give at most %(limit)s links."), limit=MOST_LINKS)
    for link in links:
        try:
            URLValidator(["http", "https"])(link if one_line(link, LONGEST_LINE) == link else "")
        except ValidationError:
            template = gettext_noop("%(link)s is not a web address. Start it with https://")
            raise Refusal("bad_link", template, link=quote(link)) from None
    return links
