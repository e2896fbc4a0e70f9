"""What an entrant says about an upload."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.utils.translation import gettext_noop

from evaluator.checkpoints.recognising import is_weights
from evaluator.declarations import parse_declarations
from evaluator.messages import Refusal, quote
from leaderboard.challenges.models import Track
from leaderboard.refusals import one_line
from leaderboard.submissions.descriptions import FIELDS, clean_description
from leaderboard.submissions.models import LONGEST_NAME


@dataclass(frozen=True)
class Entry:
    name: str = ""
    declarations: dict[str, Any] = field(default_factory=dict)
    # Of the track's. The file then holds only weights.
    architecture: str = ""
    trial: bool = False
    has_passed_trial: bool = False
    description: str = ""
    links: list[str] = field(default_factory=list)
    training_data: str = ""
    training_condition: str = ""
    visibility: str = ""

    @property
    def described(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS}

    def checked(self, track: Track, file_name: str) -> "Entry":
        """All that can be checked before the file has arrived, with the defaults filled in."""
        if (self.trial or self.architecture or is_weights(file_name)) and not track.takes_bundles:
            raise takes_no_bundles()
        return replace(
            self,
            **clean_description(
                self.described | {"name": one_line(self.name, LONGEST_NAME) or file_name[:LONGEST_NAME]}
            ),
            declarations=parse_declarations(track.protocol.declarations, self.declarations),
            architecture=_architecture(self.architecture, track, file_name),
        )


def takes_no_bundles() -> Refusal:
    template = gettext_noop(
        "This track runs no bundles or weights. Run your model yourself, and send its outputs."
    )
    return Refusal("no_bundles", template)


def _architecture(chosen: str, track: Track, file_name: str) -> str:
    names = list(track.rules.architectures) if track.takes_bundles else []
    if chosen in names or not (chosen or is_weights(file_name)):
        return chosen
    if not chosen and len(names) == 1:
        return names[0]
    if not names:
        template = gettext_noop(
            "This track lists no architecture to load bare weights. Send a bundle: `avb init` writes one."
        )
        raise Refusal("no_architecture", template)
    template = gettext_noop("Choose the architecture that loads %(file)s: %(names)s.")
    raise Refusal("no_architecture", template, file=quote(file_name), names=", ".join(names))
