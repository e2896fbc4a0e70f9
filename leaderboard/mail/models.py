from django.db import models
from django.db.models.functions import Now


class Letter(models.Model):
    """Written with what it tells of, and deleted once it is sent."""

    address = models.EmailField()
    subject = models.TextField()
    body = models.TextField()
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.subject
