"""Template filters."""

from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from django.template import Library
from django.utils.html import format_html
from django.utils.safestring import SafeString

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

register = Library()


@register.filter
def moment(value: datetime | None) -> str:
    """In UTC, which the page's script rewrites in the reader's zone."""
    if not value:
        return "–"
    utc = value.astimezone(UTC)
    return format_html(
        '<time datetime="{}">{} UTC</time>', f"{utc:%Y-%m-%dT%H:%M:%SZ}", f"{utc:%Y-%m-%d %H:%M}"
    )


@register.filter
def markdown(text: str) -> SafeString:
    return SafeString(_renderer().render(text))


@cache
def _renderer() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # This preset escapes HTML and refuses script links. An image would load from another host.
    return MarkdownIt("js-default").disable("image")
