import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("challenges", "0001_initial"),
        ("submissions", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Upload",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("file_name", models.TextField()),
                ("size", models.PositiveBigIntegerField()),
                (
                    "fingerprint",
                    models.CharField(
                        help_text="SHA-256 of all the chunks' checksums, joined.", max_length=64
                    ),
                ),
                (
                    "checksums",
                    models.JSONField(default=list, help_text="Of the chunks that have arrived, in order."),
                ),
                ("entry", models.JSONField(help_text="What the entrant said about it.")),
                ("arrived_at", models.DateTimeField(help_text="When its last chunk came.", null=True)),
                ("touched_at", models.DateTimeField(auto_now=True)),
                (
                    "asset",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenges.asset",
                    ),
                ),
                (
                    "submission",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="submissions.submission",
                    ),
                ),
                (
                    "track",
                    models.ForeignKey(
                        help_text="Null for an asset.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenges.track",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="uploads",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("asset", None), ("submission", None)),
                        fields=("user", "track", "size", "fingerprint"),
                        name="one_unfinished_upload_per_file",
                    )
                ],
            },
        ),
    ]
