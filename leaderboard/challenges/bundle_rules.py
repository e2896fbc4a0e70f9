"""On what terms a track runs bundles."""

from dataclasses import replace
from typing import Annotated, Any

from django.conf import settings
from pydantic import Field

from evaluator.checkpoints.bundle_settings import DEFAULT_RUNTIME
from evaluator.limits import Limits
from evaluator.readers.toml import Table

Count = Annotated[int, Field(ge=1, le=10**9)]
Slug = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=50)]
RUN_LIMITS = {"load_seconds", "utterance_seconds", "run_minutes", "memory_mb"}


class BundleTerms(Table):
    """As the challenge file gives them. A limit that is None is the operator's."""

    runtimes: Annotated[list[str], Field(min_length=1)] = [DEFAULT_RUNTIME]
    architectures: dict[Slug, str] = {}
    lookahead_ms: Annotated[float, Field(ge=0, le=1000)] | None = None
    missing_video: bool = False
    trials_per_day: Count = 10
    load_seconds: Count | None = None
    utterance_seconds: Count | None = None
    run_minutes: Count | None = None
    memory_mb: Count | None = None


class BundleRules(BundleTerms):
    """As a track keeps them. Each architecture is then the hash of its stored copy."""

    inputs: list[str]
    runtime_descriptions: list[dict[str, Any]]

    @property
    def limits(self) -> Limits:
        return replace(settings.LIMITS, **self.model_dump(include=RUN_LIMITS, exclude_none=True))
