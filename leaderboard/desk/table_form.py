"""A form that edits one table of a challenge's definition. It only translates: `apply` does the checking."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from django import forms
from django.conf import settings
from django.utils.translation import gettext as _

from leaderboard.challenges.definitions import Values
from leaderboard.challenges.models import AssetKind
from leaderboard.challenges.sources import STORED, Sources
from leaderboard.desk.fields import Prose
from leaderboard.texts import LANGUAGES


@dataclass
class Part:
    """Fields that are drawn under one heading."""

    title: str
    is_folded: bool
    fields: list[forms.BoundField]


class TableForm(forms.Form):
    """A field's name is its key's path.

    Only what was changed is written, so the rest keeps its exact form.
    """

    def __init__(self, data: Any, table: Values, definition: Values, sources: Sources) -> None:
        super().__init__(data, label_suffix="")
        self.table, self.definition, self.sources = table, definition, sources
        self.parts = [Part("", False, [])]
        self.add_fields()
        for name, field in self.fields.items():
            field.required = field.required and name in ("slug", "protocol", "test_set")
            if (value := self.read(name)) is not None:
                self.initial[name] = value

    def add_fields(self) -> None:
        raise NotImplementedError

    def read(self, name: str) -> Any:
        value: Any = self.table
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else value if key == LANGUAGES[0] else None
        return value

    def edited(self) -> Values:
        table = deepcopy(self.table)
        for name in self.changed_data:
            if name != "zone":
                _write(table, name.split("."), self.stored(name, self.cleaned_data[name]))
        return table

    def stored(self, name: str, value: Any) -> Any:
        return value

    def add(self, name: str, field: forms.Field, label: str, help_: str = "") -> None:
        field.label, field.help_text = label, help_
        self.fields[name] = field
        self.parts[-1].fields.append(self[name])

    def begin_part(self, title: str, is_folded: bool = False) -> None:
        self.parts.append(Part(title, is_folded, []))

    def add_slug(self) -> None:
        if not self.table:
            self.add(
                "slug",
                forms.CharField(),
                _("Slug"),
                _("Its name in addresses and commands. It cannot change."),
            )

    def add_texts(self, name: str, label: str, rows: int = 0, help_: str = "") -> None:
        for language, (_code, own_name) in zip(LANGUAGES, settings.LANGUAGES, strict=True):
            widget = forms.Textarea(attrs={"rows": rows}) if rows else forms.TextInput()
            self.add(
                f"{name}.{language}",
                Prose(widget=widget),
                f"{label} ({own_name})",
                help_ * (language == LANGUAGES[0]),
            )

    def add_number(self, name: str, label: str, default: int | None = None, help_: str = "") -> None:
        self.add(name, forms.IntegerField(initial=default), label, help_)

    def add_test_set(self, name: str, label: str, blank: str = "") -> None:
        known = self.sources.choices(AssetKind.TEST_SET)
        choices = [
            (STORED + sha256, f"{own_name} ({sha256[:8]})") for sha256, own_name in reversed(known.items())
        ]
        self.add(name, forms.ChoiceField(choices=[("", blank)] * bool(blank) + choices), label)


def _write(table: Values, path: list[str], value: Any) -> None:
    """An empty value takes its key out, and any table that this leaves empty."""
    key, *rest = path
    if rest:
        inner = table.get(key) or {}
        _write(inner := {LANGUAGES[0]: inner} if isinstance(inner, str) else inner, rest, value)
        value = inner
    elif key == "test_set":
        table.pop("test_set_name", None)
    table[key] = value
    if value in (None, "", [], {}):
        del table[key]
