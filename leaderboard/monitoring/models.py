from django.db import models


class RateWindow(models.Model):
    """How often someone has done something lately. In the database, which all web processes share."""

    key = models.CharField(primary_key=True, max_length=64, help_text="A hash of the action and of who.")
    used = models.IntegerField(default=0)
    ends_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.key
