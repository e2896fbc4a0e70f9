from django.db import models
from django.db.models import Q

from evaluator.testset import PUBLIC
from leaderboard.challenges.models import Board, BoardState
from leaderboard.submissions.models import Evaluation, Submission
from leaderboard.teams.models import Team

# The states of a board that has all its entries.
WHOLE = (BoardState.CURRENT, BoardState.SUPERSEDED)
# The aggregates that everyone can see on a board.
STANDS_OPENLY = Q(is_standing=True, view__grouping="", view__board__state__in=WHOLE) & (
    Q(view__board__round__revealed=True) | Q(view__split=PUBLIC, view__board__round__blind=False)
)


def title_of(grouping: str) -> str:
    return grouping.replace("_", " ").replace(",", " × ")


class View(models.Model):
    """A part of a board's test set that has a ranking: a split, or one group in it."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="views")
    position = models.PositiveIntegerField()
    split = models.CharField(max_length=20)
    grouping = models.TextField(blank=True, help_text="Fields joined by commas. Empty for the whole split.")
    group = models.JSONField(help_text="The value of each of those fields.")
    size = models.PositiveIntegerField()
    is_withheld = models.BooleanField()
    withholds_speaker_statistics = models.BooleanField()
    units = models.PositiveIntegerField(help_text="Its speakers, or with no labels its utterances.")
    has_speakers = models.BooleanField()
    withholds_intervals = models.BooleanField()

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return ", ".join(self.group)

    @property
    def grouping_title(self) -> str:
        return title_of(self.grouping)

    @property
    def filters(self) -> dict[str, str]:
        return dict(zip(self.grouping.split(","), self.group, strict=False))


class Aggregate(models.Model):
    """An evaluation's scores in one view, with what a board sorts by, so that a page is one index scan."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="aggregates")
    submission = models.ForeignKey(Submission, models.CASCADE, related_name="aggregates")
    view = models.ForeignKey(View, models.CASCADE, related_name="aggregates", db_index=False)
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+")
    division = models.CharField(max_length=50)
    scores = models.JSONField()
    intervals = models.JSONField(help_text="Of the metrics that rank.")
    unit_sums = models.BinaryField(
        help_text="The ranked metric's sum for each unit, to test against another's."
    )
    unavailable = models.JSONField()
    sort_value = models.FloatField(null=True, help_text="The ranked metric, signed so that lower is better.")
    pool_value = models.FloatField(null=True, help_text="The ranked metric, where it depends on the others.")
    is_demoted = models.BooleanField(default=False)
    submitted_at = models.DateTimeField()
    is_standing = models.BooleanField(default=False, help_text="Of the entry that stands for its team.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["view", "evaluation"], name="one_aggregate_per_view")]
        indexes = [
            models.Index(
                fields=["view", "division", "sort_value", "submitted_at", "id"],
                condition=Q(is_standing=True),
                name="standings",
            ),
            models.Index(fields=["view"], condition=Q(team=None), name="baselines"),
        ]

    def __str__(self) -> str:
        return f"{self.evaluation}, {self.view}"
