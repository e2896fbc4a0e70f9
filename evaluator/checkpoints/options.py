"""How to run a bundle on one's own machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BundleOptions:
    # Runs it with no sandbox. Only for your own bundle.
    trust: bool = False
    # A bundle without weights. The submission is then a weights file.
    architecture: Path | None = None
    # By default, the protocol's.
    inputs: Sequence[str] | None = None
    # Adapts with each in turn. The first gives the report's own scores.
    scopes: Sequence[str] = ()
    missing_video: bool = False
    lookahead_budget_ms: float | None = None
    # Is given all that the bundle printed, once it has ended.
    show_log: Callable[[str], object] | None = None

    @property
    def needs_a_bundle(self) -> bool:
        asked = self.architecture, self.inputs, self.scopes, self.missing_video, self.trust
        return any(asked) or self.lookahead_budget_ms is not None
