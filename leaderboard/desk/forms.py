"""The fields of each form under the desk's Settings."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.conf import settings
from django.utils import timezone
from django.utils.text import slugify
from django.utils.translation import gettext as _

from evaluator.checkpoints.runtimes import runtime_names
from evaluator.protocols import PROTOCOLS
from leaderboard.challenges.definitions import Values
from leaderboard.challenges.models import AssetKind
from leaderboard.challenges.sources import STORED
from leaderboard.desk.fields import Bins, Lines
from leaderboard.desk.table_form import TableForm


class NewChallengeForm(TableForm):
    def add_fields(self) -> None:
        self.add_slug()
        self.add_texts("title", _("Title"))
        self.add("protocol", forms.ChoiceField(choices=_same(PROTOCOLS)), _("Protocol of its first track"))
        self.add_test_set("test_set", _("Test set of its first track"))

    def edited(self) -> Values:
        values = super().edited()
        track = {key: values.pop(key) for key in ("protocol", "test_set")}
        return values | {"draft": True, "tracks": [track | {"slug": "main"}]}


class ChallengeForm(TableForm):
    def add_fields(self) -> None:
        self.add_texts("title", _("Title"))
        self.add_texts("description", _("Description"), 4, _("In Markdown."))
        self.add("organizers", Lines(), _("Organizers"), _("A username on each line. You stay one of them."))
        self.add_number("max_team_size", _("Most members in a team"), help_=_("Empty for no limit."))
        self.add("approval", forms.BooleanField(), _("Entrants need an organizer's approval"))
        self.add("draft", forms.BooleanField(), _("Draft: only organizers can see it"))


class TrackForm(TableForm):
    def add_fields(self) -> None:
        self.add_slug()
        self.add_texts("title", _("Title"))
        self.add_texts("description", _("Description"), 3, _("In Markdown."))
        self.add("protocol", forms.ChoiceField(choices=_same(PROTOCOLS)), _("Protocol"))
        self.add_test_set("test_set", _("Test set"))
        self.add("test_set_name", forms.CharField(), _("Its name on pages"), _("Empty for the upload's."))
        self.add(
            "inputs",
            _checkboxes(_same(["audio", "mixture", "video", "face"])),
            _("Inputs"),
            _("With none, the protocol's."),
        )
        self.add("shares_inputs", forms.BooleanField(initial=True), _("Entrants may download the inputs"))
        self.add("references_obtainable", forms.BooleanField(), _("The references can be obtained elsewhere"))
        self.add_number(
            "keep_files_days",
            _("Days to keep the audio and bundles of other entries than the best and the final"),
            help_=_(
                "Empty keeps them all. Results always stay, but an entry without its file cannot be "
                "re-scored."
            ),
        )
        self.begin_part(_("Scores by group"), is_folded=True)
        self.add(
            "references_visible",
            forms.BooleanField(),
            _("Teams see the references, in an error analysis of their entries"),
        )
        self.add(
            "reported",
            forms.BooleanField(),
            _("This is the paper's dataset: show its published results, set apart"),
        )
        self.add(
            "groups",
            Lines(),
            _("Groups"),
            _("A field on each line, or several joined by commas. With none, the protocol's."),
        )
        self.add("bins", Bins(), _("Bins"), _("A line for each numeric field, such as: snr = 0, 10"))
        self.add_number("min_group_size", _("Smallest group that is shown"), 5)
        self.begin_part(_("Judges of audio"), is_folded=True)
        self.add(
            "judges.asr",
            forms.CharField(),
            _("ASR judge"),
            _("For audio: a Whisper model that the server has fetched."),
        )
        self.add("judges.speaker", forms.CharField(), _("Speaker judge"))
        self.begin_part(_("Bundles"), is_folded=True)
        kinds = [("outputs", _("Outputs")), ("bundles", _("Bundles"))]
        self.add(
            "accepts",
            _checkboxes(kinds),
            _("Accepts"),
            _("With none, outputs, and bundles if there is a sample split."),
        )
        self.add("bundles.runtimes", _checkboxes(_same(runtime_names())), _("Runtimes"))
        if known := self.sources.choices(AssetKind.ARCHITECTURE):
            self.add(
                "bundles.architectures",
                _checkboxes([(STORED + h, name) for h, name in known.items()]),
                _("Architectures"),
            )
        self.add("bundles.lookahead_ms", forms.FloatField(), _("Look-ahead budget, in ms"))
        self.add("bundles.missing_video", forms.BooleanField(), _("Also run bundles with missing video"))
        self.add_number("bundles.trials_per_day", _("Trials a day"), 10)
        self.add_number(
            "bundles.utterance_seconds", _("Seconds an utterance"), settings.LIMITS.utterance_seconds
        )
        self.add_number("bundles.memory_mb", _("Memory, in MB"), settings.LIMITS.memory_mb)

    def read(self, name: str) -> Any:
        value = super().read(name)
        return list(value.values()) if value and name == "bundles.architectures" else value

    def stored(self, name: str, value: Any) -> Any:
        if name != "bundles.architectures":
            return value
        known = self.sources.choices(AssetKind.ARCHITECTURE)
        return {
            slugify(known[sha256 := chosen.removeprefix(STORED)])[:50] or sha256[:8]: chosen
            for chosen in value
        }


class RoundForm(TableForm):
    def add_fields(self) -> None:
        self.add_slug()
        self.add_texts("title", _("Title"))
        self.begin_part(_("Dates"))
        self.add(
            "zone",
            forms.ChoiceField(choices=_zones(), initial="UTC"),
            _("Time zone"),
            _("Of the two times below. Each reader sees them in their own."),
        )
        for name, label in (("opens", _("Opens")), ("closes", _("Deadline"))):
            widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S")
            self.add(name, forms.DateTimeField(widget=widget), label, _("Empty for no bound."))
        self.begin_part(_("Test sets of this round"))
        for track in self.definition["tracks"]:
            self.add_test_set(
                f"tracks.{track['slug']}.test_set", _("Test set of %s") % track["slug"], _("The track's own")
            )
        self.begin_part(_("Quota, for each team and track"))
        self.add_number("submissions_per_day", _("Submissions a day"), 5)
        unlimited = _("Empty for no limit.")
        self.add_number("submissions_per_round", _("Submissions in all"), help_=unlimited)
        self.add_number("compute_minutes", _("Minutes of compute for bundles"), help_=unlimited)
        self.add_number("final_entries", _("Final entries that a team may choose"), 1)
        self.begin_part(_("Who sees its scores"))
        self.add("blind", forms.BooleanField(), _("Blind: no score is shown before the reveal"))
        self.add("revealed", forms.BooleanField(), _("Revealed: everyone sees all its scores"))
        self.begin_part(_("Judges of audio"), is_folded=True)
        self.add(
            "metrics",
            Lines(),
            _("Audio metrics"),
            _("A key on each line. With none, all that are available."),
        )
        judged = [("all", _("Every entry")), ("best", _("Each team's best"))]
        self.add("slow_judges", forms.ChoiceField(choices=judged, initial="all"), _("Slow judges run on"))

    def read(self, name: str) -> Any:
        value = super().read(name)
        return datetime.fromisoformat(value) if value and name in ("opens", "closes") else value

    def full_clean(self) -> None:
        zone = str(self.data.get("zone"))
        with timezone.override(ZoneInfo(zone) if (zone, zone) in _zones() else UTC):
            super().full_clean()
            self.changed_data  # noqa: B018 (is worked out once, and must be in this zone)

    def stored(self, name: str, value: Any) -> Any:
        return value.isoformat() if isinstance(value, datetime) else value


class PageForm(TableForm):
    def add_fields(self) -> None:
        self.add_slug()
        self.add_texts("title", _("Title"))
        self.add_texts(
            "text",
            _("Text"),
            14,
            _("In Markdown. Entrants must accept the page “terms”, and again when it changes."),
        )


FORMS: Mapping[str, type[TableForm]] = {"tracks": TrackForm, "rounds": RoundForm, "pages": PageForm}


def _same(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


def _checkboxes(choices: list[tuple[str, str]]) -> forms.Field:
    return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple)


@cache
def _zones() -> list[tuple[str, str]]:
    return _same(sorted(available_timezones() | {"UTC"}))
