from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from django.conf import settings
from django.db import models
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from evaluator.groups import Grouping
from evaluator.limits import MEGABYTE
from evaluator.messages import Refusal
from evaluator.plan import Plan
from evaluator.protocols import PROTOCOLS, AnyProtocol
from evaluator.protocols.base import Metric
from evaluator.testset import RANKED_SPLITS
from leaderboard.accounts.models import User
from leaderboard.challenges.bundle_rules import BundleRules


class Challenge(models.Model):
    slug = models.SlugField(unique=True)
    title = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    is_demo = models.BooleanField(default=False)
    organizers = models.ManyToManyField(User, related_name="organized")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("challenge", args=[self.slug])


class FrozenTestSet(models.Model):
    """A name for a test set whose files lie in storage under their hash, and never change."""

    sha256 = models.CharField(max_length=64)
    name = models.CharField(max_length=200)
    split_sizes = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sha256", "name"], name="one_row_per_named_test_set")]

    def __str__(self) -> str:
        return self.name

    @property
    def ranked_size(self) -> int:
        return sum(self.split_sizes.get(split, 0) for split in RANKED_SPLITS)


class Track(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="tracks")
    slug = models.SlugField()
    title = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    position = models.PositiveIntegerField()
    protocol_name = models.CharField(max_length=50)
    test_set = models.ForeignKey(FrozenTestSet, models.PROTECT, related_name="+")
    inputs = models.JSONField()
    groups = models.JSONField()
    bins = models.JSONField()
    min_group_size = models.PositiveIntegerField()
    references_obtainable = models.BooleanField()
    takes_outputs = models.BooleanField()
    takes_bundles = models.BooleanField()
    stored_rules = models.JSONField(
        null=True, help_text="Kept when it stops taking bundles, for those under way."
    )

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["challenge", "slug"], name="one_track_per_slug")]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("board", args=[self.challenge.slug, self.slug])

    @property
    def protocol(self) -> AnyProtocol:
        return PROTOCOLS[self.protocol_name]

    @property
    def groupings(self) -> list[Grouping]:
        return [Grouping.named(name, self.bins) for name in self.groups]

    @cached_property
    def rules(self) -> BundleRules:
        return BundleRules.model_validate(self.stored_rules)

    @property
    def open_rules(self) -> BundleRules | None:
        return self.rules if self.takes_bundles else None

    @property
    def takes_large_files(self) -> bool:
        return self.takes_bundles or self.protocol.takes_audio

    @property
    def size_limit(self) -> tuple[int, Refusal]:
        """In bytes, for an upload of any kind, and what a larger one is told."""
        limits, takes_audio = settings.LIMITS, self.protocol.takes_audio
        choices = [(limits.upload_bytes(takes_audio), limits.too_large(takes_audio))] * self.takes_outputs
        choices += [(limits.bundle_mb * MEGABYTE, limits.bundle_too_large())] * self.takes_bundles
        return max(choices, key=lambda choice: choice[0])

    def check_size(self, size: int) -> None:
        most, refusal = self.size_limit
        if size > most:
            raise refusal


class Round(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="rounds")
    slug = models.SlugField()
    title = models.CharField(max_length=200)
    opens = models.DateTimeField(null=True)
    closes = models.DateTimeField(null=True)
    submissions_per_day = models.PositiveIntegerField()
    revealed = models.BooleanField()
    slow_judges_for_best_only = models.BooleanField()

    class Meta:
        ordering = [F("opens").asc(nulls_first=True)]
        constraints = [models.UniqueConstraint(fields=["challenge", "slug"], name="one_round_per_slug")]

    def __str__(self) -> str:
        return self.title

    def state_at(self, moment: datetime) -> str:
        if self.opens and moment < self.opens:
            return "upcoming"
        return "closed" if self.closes and moment >= self.closes else "open"

    @property
    def state(self) -> str:
        return self.state_at(timezone.now())


class Board(models.Model):
    """A track in a round. It fixes the test set, protocol version and judges, so its scores compare."""

    track = models.ForeignKey(Track, models.CASCADE, related_name="boards")
    round = models.ForeignKey(Round, models.CASCADE, related_name="boards")
    test_set = models.ForeignKey(FrozenTestSet, models.PROTECT, related_name="+")
    protocol_version = models.PositiveIntegerField()
    stored_plan = models.JSONField()

    class Meta:
        ordering = [F("round__opens").asc(nulls_first=True)]
        constraints = [
            models.UniqueConstraint(fields=["track", "round"], name="one_board_per_track_and_round")
        ]

    def __str__(self) -> str:
        return f"{self.track}, {self.round}"

    def get_absolute_url(self) -> str:
        return f"{self.track.get_absolute_url()}?round={self.round.slug}"

    @cached_property
    def plan(self) -> Plan:
        return Plan.from_json(self.stored_plan)

    def describe(self, keys: Sequence[str]) -> list[Metric]:
        return self.plan.describe(self.track.protocol, keys)

    @property
    def columns(self) -> list[Metric]:
        return self.describe([key for key in self.track.protocol.board_columns if key in self.plan.metrics])


class Team(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["challenge", "name"], name="one_team_per_name")]

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["challenge", "user"], name="one_team_per_person")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"
