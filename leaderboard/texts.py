"""What organizers write: one text for everyone, or one for each language."""

from django.utils.translation import get_language

Text = str | dict[str, str]

LANGUAGES = ("en", "zh")


def in_readers_language(text: Text) -> str:
    if isinstance(text, str):
        return text
    return text.get((get_language() or "")[:2]) or next(filter(None, map(text.get, LANGUAGES)), "")
