"""Draws the upload form. `intake.accept` does the checking, so that every route refuses alike."""

from typing import Any

from django import forms
from django.utils.translation import gettext, gettext_lazy

from evaluator.declarations import spell
from leaderboard.challenges.models import Track
from leaderboard.submissions.descriptions import LONGEST_DESCRIPTION, LONGEST_LINE
from leaderboard.submissions.models import LONGEST_NAME, TrainingCondition, Visibility


class DescriptionForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("System name"),
        help_text=gettext_lazy("Shown on the board. By default, the file's name."),
        max_length=LONGEST_NAME,
    )
    visibility = forms.ChoiceField(label=gettext_lazy("Show it"), choices=Visibility)
    description = forms.CharField(
        label=gettext_lazy("Description"), max_length=LONGEST_DESCRIPTION, widget=forms.Textarea({"rows": 3})
    )
    links = forms.CharField(
        label=gettext_lazy("Links"), help_text=gettext_lazy("To a paper or code, with spaces between.")
    )
    training_data = forms.CharField(label=gettext_lazy("Training data"), max_length=LONGEST_LINE)
    training_condition = forms.ChoiceField(
        label=gettext_lazy("Training condition"), choices=TrainingCondition
    )

    def __init__(self, initial: dict[str, Any]) -> None:
        links = initial.get("links", "")
        super().__init__(
            initial=initial | {"links": links if isinstance(links, str) else " ".join(links)}, label_suffix=""
        )
        for name, field in self.fields.items():
            field.required = name == "file"


class UploadForm(DescriptionForm):
    file = forms.FileField()
    field_order = ["file"]
    # Drawn folded away.
    further = ("description", "links", "training_data", "training_condition")

    def __init__(self, track: Track, initial: dict[str, Any]) -> None:
        super().__init__(initial)
        protocol, (self.most_bytes, too_large) = track.protocol, track.size_limit
        labels = [
            gettext("Audio archive") if protocol.takes_audio else gettext("Transcripts")
        ] * track.takes_outputs
        helps = [gettext(protocol.upload_help)] * track.takes_outputs
        if track.takes_bundles:
            labels.append(gettext("Bundle"))
            helps.append(gettext("A bundle is a zip or tar with model.py."))
        self.fields["file"].label, self.fields["file"].help_text = " / ".join(labels), " ".join(helps)
        self.fields["file"].widget.attrs |= {
            "data-most-bytes": self.most_bytes,
            "data-too-large": too_large.message.render(gettext),
        }
        if track.takes_bundles and track.rules.architectures:
            self.fields["architecture"] = forms.ChoiceField(
                label=gettext("Architecture"),
                help_text=gettext("Only for a file that holds bare weights."),
                choices=[("", "–"), *((name, name) for name in track.rules.architectures)],
                required=False,
            )
        for declaration in protocol.declarations:
            choices = [(spell(value), gettext(label)) for value, label in declaration.choices.items()]
            has_default = declaration.default is not None
            self.fields[declaration.key] = forms.ChoiceField(
                label=gettext(declaration.label),
                help_text=gettext(declaration.help),
                choices=choices if has_default else [("", gettext("From the upload")), *choices],
                initial=spell(declaration.default) if has_default else "",
                required=False,
                widget=forms.Select({"data-declaration": True}),
            )
