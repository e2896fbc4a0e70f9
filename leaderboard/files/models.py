from uuid import uuid4

from django.db import models


class LooseFile(models.Model):
    """A stored file that is deleted when its time comes, unless a row names it by then."""

    name = models.CharField(max_length=100)
    due_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.name


class Hold(models.Model):
    """While a backup has one, no stored file is deleted."""

    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"Until {self.until}"


class Owner(models.Model):
    """One row, whose token is also in storage."""

    token = models.UUIDField(default=uuid4)

    def __str__(self) -> str:
        return self.token.hex
