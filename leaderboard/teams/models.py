from django.db import models
from django.utils.translation import gettext_lazy

from leaderboard.accounts.models import User
from leaderboard.challenges.models import Challenge, Round, Track


class Team(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=200)
    disqualification = models.TextField(blank=True, help_text="The reason.")
    merged_into = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        related_name="absorbed",
        help_text="Which owns its entries in closed rounds.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["challenge", "name"], name="one_team_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def members(self) -> models.QuerySet[User]:
        return User.objects.filter(memberships__team=self.merged_into_id or self.id).order_by("username")


class Membership(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["challenge", "user"], name="one_team_per_person")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class Invitation(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="invitations")
    user = models.ForeignKey(User, models.CASCADE, related_name="invitations")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="one_invitation_per_person")]

    def __str__(self) -> str:
        return f"{self.user} to {self.team}"


class Approval(models.TextChoices):
    PENDING = "pending", gettext_lazy("Waiting")
    APPROVED = "approved", gettext_lazy("Approved")
    DECLINED = "declined", gettext_lazy("Declined")


class Registration(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="registrations")
    user = models.ForeignKey(User, models.CASCADE, related_name="registrations")
    terms_sha256 = models.CharField(max_length=64, blank=True)
    accepted_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True, help_text="For the organizers.")
    approval = models.CharField(max_length=20, choices=Approval, default=Approval.PENDING)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["challenge", "user"], name="one_registration_per_person")
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.challenge}"


class Grant(models.Model):
    """More quota, to be used at any time in the round."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="grants")
    track = models.ForeignKey(Track, models.CASCADE, related_name="+")
    round = models.ForeignKey(Round, models.CASCADE, related_name="+")
    submissions = models.PositiveIntegerField()
    compute_minutes = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"{self.submissions} for {self.team}"
