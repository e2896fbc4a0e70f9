from uuid import uuid4

from django.db import models

from leaderboard.accounts.models import User
from leaderboard.challenges.models import Asset, Track
from leaderboard.submissions.models import Submission

# Part of the API: a client needs it to work out a file's fingerprint before its first request.
CHUNK_BYTES = 8 * 2**20
UNFINISHED_UPLOAD = models.Q(submission=None, asset=None)


class Upload(models.Model):
    """A file that arrives in chunks. The row is the truth: bytes on disk past `received` do not count."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey(User, models.CASCADE, related_name="uploads")
    track = models.ForeignKey(
        Track, models.CASCADE, null=True, related_name="+", help_text="Null for an asset."
    )
    file_name = models.TextField()
    size = models.PositiveBigIntegerField()
    fingerprint = models.CharField(max_length=64, help_text="SHA-256 of all the chunks' checksums, joined.")
    checksums = models.JSONField(default=list, help_text="Of the chunks that have arrived, in order.")
    entry = models.JSONField(help_text="What the entrant said about it.")
    submission = models.OneToOneField(Submission, models.CASCADE, null=True, related_name="+")
    asset = models.OneToOneField(Asset, models.CASCADE, null=True, related_name="+")
    arrived_at = models.DateTimeField(null=True, help_text="When its last chunk came.")
    touched_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "track", "size", "fingerprint"],
                condition=UNFINISHED_UPLOAD,
                name="one_unfinished_upload_per_file",
            )
        ]

    def __str__(self) -> str:
        return self.file_name

    @property
    def received(self) -> int:
        return min(len(self.checksums) * CHUNK_BYTES, self.size)

    @property
    def result(self) -> Submission | Asset | None:
        return self.submission or self.asset
