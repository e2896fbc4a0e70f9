from django.db import models
from django.utils.translation import gettext

from evaluator.messages import Message
from leaderboard.challenges.models import Challenge
from leaderboard.texts import in_readers_language


class Action(models.Model):
    """A line of a challenge's audit trail. Nothing changes or deletes one."""

    challenge = models.ForeignKey(Challenge, models.PROTECT, related_name="actions")
    actor = models.CharField(max_length=150, blank=True, help_text="Empty for the server's command line.")
    what = models.JSONField(help_text="A stored Message.")
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return Message.from_json(self.what).render(gettext)


class Notice(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="notices")
    texts = models.JSONField()
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return in_readers_language(self.texts)
