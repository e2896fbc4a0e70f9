from functools import cached_property

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils.translation import gettext, gettext_lazy

from evaluator.messages import Message
from evaluator.protocols.base import RUNNING
from evaluator.testset import PRIVATE, PUBLIC, SAMPLE
from leaderboard.accounts.models import User
from leaderboard.challenges.models import Board, Round, Track
from leaderboard.teams.models import Team

LONGEST_NAME = 100


class Status(models.TextChoices):
    QUEUED = "queued", gettext_lazy("Queued")
    RUNNING = "running", gettext_lazy("Running")
    SCORED = "scored", gettext_lazy("Scored")
    REJECTED = "rejected", gettext_lazy("Rejected")
    FAILED = "failed", gettext_lazy("Failed")
    CANCELLED = "cancelled", gettext_lazy("Cancelled")


PENDING = (Status.QUEUED, Status.RUNNING)


class Fault(models.TextChoices):
    SERVICE = "service"
    SUBMISSION = "submission"


class Kind(models.TextChoices):
    OUTPUTS = "outputs"
    BUNDLE = "bundle"
    WEIGHTS = "weights"


class Visibility(models.TextChoices):
    PUBLIC = "public", gettext_lazy("On the board, with my team's name")
    ANONYMOUS = "anonymous", gettext_lazy("On the board, without my team's name")
    PRIVATE = "private", gettext_lazy("Not on the board")


class TrainingCondition(models.TextChoices):
    UNDECLARED = "undeclared", gettext_lazy("Not declared")
    CONSTRAINED = "constrained", gettext_lazy("Only the challenge's data")
    OPEN = "open", gettext_lazy("Other data or pretrained models too")


# The submissions that may stand on a board.
ELIGIBLE = (
    Q(is_trial=False, is_withdrawn=False, disqualification="")
    & ~Q(visibility=Visibility.PRIVATE)
    & (Q(team=None) | Q(team__disqualification=""))
)


class Submission(models.Model):
    """One with no team and no file is its board's baseline."""

    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="submissions")
    track = models.ForeignKey(Track, models.PROTECT, related_name="submissions")
    round = models.ForeignKey(Round, models.PROTECT, related_name="submissions")
    uploader = models.ForeignKey(User, models.SET_NULL, null=True, related_name="submissions")
    name = models.CharField(max_length=LONGEST_NAME)
    description = models.TextField(blank=True)
    links = models.JSONField(default=list)
    training_data = models.TextField(blank=True)
    training_condition = models.CharField(
        max_length=20, choices=TrainingCondition, default=TrainingCondition.UNDECLARED
    )
    visibility = models.CharField(max_length=20, choices=Visibility, default=Visibility.PUBLIC)
    is_final = models.BooleanField(default=False, help_text="Chosen by its team.")
    is_withdrawn = models.BooleanField(default=False)
    disqualification = models.TextField(blank=True, help_text="The reason.")
    has_stood = models.BooleanField(default=False, help_text="Where everyone could see it, before now.")
    file = models.FileField(db_index=True)
    file_name = models.TextField()
    file_size = models.PositiveBigIntegerField()
    file_sha256 = models.CharField(max_length=64)
    declarations = models.JSONField()
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.OUTPUTS)
    architecture = models.CharField(max_length=50, blank=True)
    architecture_sha256 = models.CharField(max_length=64, blank=True)
    is_trial = models.BooleanField(default=False)
    trial = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="+", help_text="That it came from."
    )
    profile = models.JSONField(null=True)
    lookahead_ms = models.FloatField(null=True, help_text="The profile's longest. Null unless it streams.")
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED)
    fault = models.CharField(max_length=20, choices=Fault, blank=True)
    explanation = models.JSONField(null=True, help_text="Why it has no score, as a stored Message.")
    spends_quota = models.BooleanField(default=True)
    is_granted = models.BooleanField(default=False, help_text="Spends a grant, and not the usual quota.")
    created_at = models.DateTimeField()

    # Asked once for each of its views.
    known_to_be_listed: bool | None = None

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("submission", args=[self.id])

    @property
    def is_baseline(self) -> bool:
        return self.team_id is None

    @property
    def has_expired(self) -> bool:
        return self.status == Status.SCORED and not (self.file or self.is_baseline)

    @property
    def is_run(self) -> bool:
        return self.kind != Kind.OUTPUTS

    @cached_property
    def may_stand(self) -> bool:
        """As it is stored when this is first asked."""
        return Submission.objects.filter(ELIGIBLE, id=self.id).exists()

    @property
    def disqualified_for(self) -> str:
        return self.disqualification or (self.team.disqualification if self.team else "")

    @property
    def shown_split(self) -> str:
        return SAMPLE if self.is_trial else PUBLIC

    @property
    def is_pending(self) -> bool:
        return self.status in PENDING

    @property
    def status_label(self) -> str:
        if not self.is_trial:
            return self.get_status_display()
        return gettext("Trial: %s") % (
            gettext("Passed") if self.status == Status.SCORED else self.get_status_display()
        )

    @property
    def message(self) -> str:
        return Message.from_json(self.explanation).render(gettext) if self.explanation else ""


class Evaluation(models.Model):
    """A scoring of a submission, on the test set and protocol version that its board fixes.

    Uploaded outputs have one, of both ranked splits. A bundle has one for each split and condition.
    """

    submission = models.ForeignKey(Submission, models.PROTECT, related_name="evaluations")
    board = models.ForeignKey(Board, models.PROTECT, related_name="evaluations")
    split = models.CharField(max_length=20, blank=True)
    condition = models.CharField(max_length=20, blank=True, help_text="In which video was missing.")
    scores = models.JSONField(null=True, help_text="Where it is not ranked, and so has no aggregates.")
    failure = models.JSONField(null=True, help_text="The true cause, as a stored Message.")
    is_carried = models.BooleanField(
        default=False, help_text="Of an entry that an earlier version had scored."
    )
    repeats_failure = models.BooleanField(default=False, help_text="Its run had failed there too.")
    versions = models.JSONField(default=dict, help_text="Of the libraries and judges that gave the scores.")
    upload_notices = models.JSONField(default=list)
    result_notices = models.JSONField(default=list)
    scored_at = models.DateTimeField(null=True, help_text="When it had all that it needs to rank.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["submission", "board", "split", "condition"], name="one_evaluation_per_part"
            )
        ]

    def __str__(self) -> str:
        return f"{self.submission} on {self.board}"

    @property
    def is_ranked(self) -> bool:
        return self.split != SAMPLE and not self.condition

    @property
    def leads(self) -> bool:
        """Whether its outcome is the submission's."""
        return self.split != PRIVATE and not self.condition

    @property
    def has_hidden_input(self) -> bool:
        return self.split in (PUBLIC, PRIVATE)


class Run(models.Model):
    """What a bundle gave and printed in one evaluation."""

    evaluation = models.OneToOneField(Evaluation, models.CASCADE)
    outputs = models.FileField(blank=True)
    log = models.TextField(blank=True)
    seconds = models.FloatField(default=0)

    def __str__(self) -> str:
        return f"Run of {self.evaluation}"


class ShardState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    ABANDONED = "abandoned"


UNFINISHED = (ShardState.QUEUED, ShardState.RUNNING)


class ShardQuerySet(models.QuerySet["Shard"]):
    def due(self) -> "ShardQuerySet":
        return self.filter(Q(retry_at=None) | Q(retry_at__lte=Now()), state=ShardState.QUEUED)


class Shard(models.Model):
    """The unit of work that a worker leases: one stage on some utterances, or what precedes the stages."""

    CHECK, RUN, PROFILE = PREPARATIONS = ("check", RUNNING.name, "profile")
    CONFINED = (RUN, PROFILE)

    evaluation = models.ForeignKey(Evaluation, models.PROTECT, related_name="shards")
    stage = models.CharField(max_length=50)
    start = models.PositiveIntegerField()
    stop = models.PositiveIntegerField()
    queue = models.CharField(max_length=20)
    priority = models.PositiveIntegerField(help_text="The lowest goes first.")
    turn = models.PositiveBigIntegerField(help_text="Within a priority, the lowest goes first.")
    state = models.CharField(max_length=20, choices=ShardState, default=ShardState.QUEUED)
    attempt = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(null=True)
    announced_at = models.DateTimeField(db_default=Now())
    started_at = models.DateTimeField(null=True)
    lease_expires_at = models.DateTimeField(null=True)
    rows_done = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True, help_text="Of the last attempt that failed on our side.")
    tallies = models.BinaryField(null=True, help_text="Per-utterance results, as an .npz file.")

    objects = ShardQuerySet.as_manager()

    class Meta:
        ordering = ["priority", "turn", "id"]
        constraints = [
            models.UniqueConstraint(fields=["evaluation", "stage", "start"], name="one_shard_per_run")
        ]
        indexes = [models.Index(fields=["state", "queue", "priority", "turn", "id"], name="shards_by_state")]

    def __str__(self) -> str:
        return f"{self.evaluation}, {self.stage} from {self.start}"

    @property
    def is_optional_profile(self) -> bool:
        """The ranking waits for a profile only where there is a look-ahead budget."""
        return self.stage == self.PROFILE and self.priority > 0


class Worker(models.Model):
    name = models.TextField(unique=True)
    queue = models.CharField(max_length=20)
    started_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField()
    sandbox_fault = models.JSONField(null=True, help_text="Why it runs no bundles, as a stored Message.")
    hindrance = models.JSONField(null=True, help_text="Why it takes no work now, as a stored Message.")

    def __str__(self) -> str:
        return self.name

    @property
    def faults(self) -> list[Message]:
        return [Message.from_json(fault) for fault in (self.hindrance, self.sandbox_fault) if fault]
