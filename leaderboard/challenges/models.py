from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.db import models
from django.db.models import Exists, F, OuterRef
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy

from evaluator.groups import Grouping
from evaluator.limits import MEGABYTE
from evaluator.messages import Refusal
from evaluator.plan import Plan
from evaluator.protocols import PROTOCOLS, AnyProtocol
from evaluator.protocols.base import Metric
from evaluator.testset import RANKED_SPLITS
from leaderboard.accounts.models import User
from leaderboard.challenges.bundle_rules import BundleRules
from leaderboard.texts import in_readers_language

TERMS_PAGE = "terms"


class Titled(models.Model):
    titles = models.JSONField(default=str)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.title

    @property
    def title(self) -> str:
        return in_readers_language(self.titles)


class Described(Titled):
    descriptions = models.JSONField(default=str)

    class Meta:
        abstract = True

    @property
    def description(self) -> str:
        return in_readers_language(self.descriptions)


class Challenge(Described):
    slug = models.SlugField(unique=True)
    is_demo = models.BooleanField(default=False)
    is_draft = models.BooleanField(default=False)
    needs_approval = models.BooleanField(default=False)
    max_team_size = models.PositiveIntegerField(null=True)
    terms_sha256 = models.CharField(max_length=64, blank=True)
    organizers = models.ManyToManyField(User, related_name="organized")
    created_at = models.DateTimeField(auto_now_add=True)

    def get_absolute_url(self) -> str:
        return reverse("challenge", args=[self.slug])

    def is_organized_by(self, user: User | AnonymousUser) -> bool:
        return isinstance(user, User) and user.is_organizer and self.organizers.filter(id=user.id).exists()


class Definition(models.Model):
    """What was last applied, in the keys of the challenge file."""

    challenge = models.OneToOneField(Challenge, models.CASCADE)
    values = models.JSONField()

    def __str__(self) -> str:
        return f"Definition of {self.challenge}"


class Page(Titled):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="pages")
    slug = models.SlugField()
    position = models.PositiveIntegerField()
    texts = models.JSONField()

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["challenge", "slug"], name="one_page_per_slug")]

    @property
    def text(self) -> str:
        return in_readers_language(self.texts)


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


class Track(Described):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="tracks")
    slug = models.SlugField()
    position = models.PositiveIntegerField()
    protocol_name = models.CharField(max_length=50)
    test_set = models.ForeignKey(FrozenTestSet, models.PROTECT, related_name="+")
    inputs = models.JSONField()
    groups = models.JSONField()
    bins = models.JSONField()
    min_group_size = models.PositiveIntegerField()
    references_obtainable = models.BooleanField()
    references_visible = models.BooleanField()
    shows_reported = models.BooleanField()
    shares_inputs = models.BooleanField()
    keep_files_days = models.PositiveIntegerField(null=True)
    takes_outputs = models.BooleanField()
    takes_bundles = models.BooleanField()
    stored_rules = models.JSONField(
        null=True, help_text="Kept when it stops taking bundles, for those under way."
    )

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["challenge", "slug"], name="one_track_per_slug")]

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


class Round(Titled):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="rounds")
    slug = models.SlugField()
    opens = models.DateTimeField(null=True)
    closes = models.DateTimeField(null=True)
    submissions_per_day = models.PositiveIntegerField()
    submissions_per_round = models.PositiveIntegerField(null=True)
    compute_minutes = models.PositiveIntegerField(null=True)
    final_entries = models.PositiveIntegerField()
    blind = models.BooleanField()
    revealed = models.BooleanField()
    slow_judges_for_best_only = models.BooleanField()

    class Meta:
        ordering = [F("opens").asc(nulls_first=True)]
        constraints = [models.UniqueConstraint(fields=["challenge", "slug"], name="one_round_per_slug")]

    def state_at(self, moment: datetime) -> str:
        if self.opens and moment < self.opens:
            return "upcoming"
        return "closed" if self.closes and moment >= self.closes else "open"

    @property
    def state(self) -> str:
        return self.state_at(timezone.now())


class BoardState(models.TextChoices):
    CURRENT = "current"
    # Being filled by a re-score. New submissions go to it.
    BUILDING = "building"
    SUPERSEDED = "superseded"
    # A further re-score began before it was whole.
    ABANDONED = "abandoned"


class BoardQuerySet(models.QuerySet["Board"]):
    def current(self) -> "BoardQuerySet":
        return self.filter(state=BoardState.CURRENT)

    def working(self) -> "BoardQuerySet":
        """The versions on which work is done: the latest of each."""
        later = Board.objects.filter(
            track=OuterRef("track"), round=OuterRef("round"), version__gt=OuterRef("version")
        )
        return self.exclude(Exists(later))


class Board(models.Model):
    """A track in a round. It fixes the test set, protocol version and judges, so its scores compare."""

    track = models.ForeignKey(Track, models.CASCADE, related_name="boards")
    round = models.ForeignKey(Round, models.CASCADE, related_name="boards")
    test_set = models.ForeignKey(FrozenTestSet, models.PROTECT, related_name="+")
    protocol_version = models.PositiveIntegerField()
    stored_plan = models.JSONField()
    version = models.PositiveIntegerField(default=1)
    state = models.CharField(max_length=20, choices=BoardState, default=BoardState.CURRENT)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = BoardQuerySet.as_manager()

    class Meta:
        ordering = [F("round__opens").asc(nulls_first=True), "version"]
        constraints = [
            models.UniqueConstraint(fields=["track", "round", "version"], name="one_board_per_version")
        ]

    def __str__(self) -> str:
        return f"{self.track}, {self.round}"

    def get_absolute_url(self) -> str:
        version = "" if self.state == BoardState.CURRENT else f"&version={self.version}"
        return f"{self.track.get_absolute_url()}?round={self.round.slug}{version}"

    @cached_property
    def plan(self) -> Plan:
        return Plan.from_json(self.stored_plan)

    def describe(self, keys: Sequence[str]) -> list[Metric]:
        return self.plan.describe(self.track.protocol, keys)

    @property
    def columns(self) -> list[Metric]:
        return self.describe([key for key in self.track.protocol.board_columns if key in self.plan.metrics])


class AssetKind(models.TextChoices):
    TEST_SET = "test_set", gettext_lazy("Test set")
    ARCHITECTURE = "architecture", gettext_lazy("Architecture")


class Asset(models.Model):
    """An organizer's right to use what they uploaded, which lies in storage under its hash."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="assets")
    kind = models.CharField(max_length=20, choices=AssetKind)
    name = models.CharField(max_length=100)
    sha256 = models.CharField(max_length=64)
    split_sizes = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("organize")
