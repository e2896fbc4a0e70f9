"""Form fields for the values of a challenge's definition."""

from typing import Any

from django import forms


class Lines(forms.CharField):
    """A list, with an item on each line."""

    widget = forms.Textarea(attrs={"rows": 2})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(self.to_python(self.prepare_value(initial)) != self.to_python(data))


class Bins(Lines):
    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return "\n".join(
            f"{name} = {', '.join(f'{edge:.15g}' for edge in edges)}" for name, edges in value.items()
        )

    def to_python(self, value: Any) -> Any:
        pairs = (line.partition("=") for line in super().to_python(value))
        return {name.strip(): edges.strip(" []").replace(",", " ").split() for name, _, edges in pairs}


class Prose(forms.CharField):
    def to_python(self, value: Any) -> Any:
        return super().to_python(value and value.replace("\r\n", "\n"))
